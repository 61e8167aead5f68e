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
    syncOptions: [RespectIgnoreDifferences=true]
  ignoreDifferences:
    # Otherwise self-heal undoes a requeue where Git says suspend: false.
    - group: sparkoperator.k8s.io
      kind: SparkApplication
      managedFieldsManagers: [podmend]
