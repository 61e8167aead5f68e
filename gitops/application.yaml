# An example. Its path holds the Sandboxes and Spark resources, and copies of hooks/.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: data
  namespace: argocd
  annotations:
    notifications.argoproj.io/subscribe.on-sync-succeeded-podmend.podmend: ""
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/deploy.git
    targetRevision: main
    path: data
  destination:
    server: https://kubernetes.default.svc
    namespace: spark
  syncPolicy:
    automated: {prune: true, selfHeal: true}
# Leave spec.suspend out of the manifest of an application that podmend or Kueue may stop: a sync would undo that.
