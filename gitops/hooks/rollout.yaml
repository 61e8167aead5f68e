# For an application in report mode: each sync restarts its stale pods, a canary first. Leave this file out if a person
# should start restarts. Replace "data" with the application's name in both places.
apiVersion: batch/v1
kind: Job
metadata:
  name: podmend-rollout-data
  # No namespace: it runs in the application's, which the chart's value hooks.namespaces must list.
  annotations:
    argocd.argoproj.io/hook: PostSync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
    # Before postsync.yaml, which then checks the result.
    argocd.argoproj.io/sync-wave: "-1"
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 7500
  template:
    metadata:
      labels: {app.kubernetes.io/name: podmend}
      # The commit, for podmend explain. Helm or Kustomize can fill it in: see docs/gitops.md.
      annotations: {podmend-revision: ""}
    spec:
      serviceAccountName: podmend-hook
      restartPolicy: Never
      enableServiceLinks: false
      containers:
        - name: rollout
          image: podmend:0.3.0
          args: [rollout, --app, data, --steps, "1,10%,100%", --timeout, 2h, --yes, "--revision=$(REVISION)"]
          env:
            - {name: PODMEND_HOME, value: podmend}
            - {name: PODMEND_INSTALLED, value: "true"}
            - {name: PODMEND_NAMESPACES, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: REVISION, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['podmend-revision']"}}}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
