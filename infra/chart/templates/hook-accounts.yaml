{{- /*
A hook's Job comes from an application's repository. It runs in that application's namespace, where it can't name the
controller's account, and its own account reaches no other team.
*/}}
{{- with include "podmend.hookNamespaces" . | fromJsonArray }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmend-hook-home
  {{- include "podmend.metadata" $ | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podmend], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [podmend-budget], verbs: [get, update]}
  {{- if $.Values.readSecrets }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [podmend-key], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podmend-hook-home
  {{- include "podmend.metadata" $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podmend-hook-home}
subjects:
  {{- range . }}
  - {kind: ServiceAccount, name: podmend-hook, namespace: {{ quote . }}}
  {{- end }}
{{- range . }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podmend-hook
  namespace: {{ quote . }}
  labels: {app.kubernetes.io/name: podmend}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmend-hook
  namespace: {{ quote . }}
  labels: {app.kubernetes.io/name: podmend}
rules:
  {{- include "podmend.rules" (list $ false) | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podmend-hook
  namespace: {{ quote . }}
  labels: {app.kubernetes.io/name: podmend}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podmend-hook}
subjects:
  - {kind: ServiceAccount, name: podmend-hook, namespace: {{ quote . }}}
{{- end }}
{{- end }}
