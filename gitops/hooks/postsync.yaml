# Copy this beside the application's manifests, and replace "data" with the application's name in both places:
# a hook gets no ARGOCD_APP_* variables.
apiVersion: batch/v1
kind: Job
metadata:
  name: podmend-postsync-data
  # No namespace: it runs in the application's, which the chart's value hooks.namespaces must list.
  annotations:
    argocd.argoproj.io/hook: PostSync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 2100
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
        - name: postsync
          image: podmend:0.3.0
          args: [hook, postsync, --app, data, --timeout, 30m, "--revision=$(REVISION)"]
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
