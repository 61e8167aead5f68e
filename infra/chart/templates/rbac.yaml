{{- define "podmend.rules" -}}
{{- $watch := ternary "" ", watch" (eq .Values.runtime "cronjob") }}
{{- $kinds := include "podmend.kinds" . | fromYaml }}
{{- range .Values.kinds }}
{{- $kind := get $kinds . }}
- {apiGroups: [{{ $kind.group }}], resources: [{{ $kind.plural }}], verbs: [get, list, patch{{ $watch }}]}
{{- end }}
- {apiGroups: [""], resources: [pods], verbs: [get, list{{ $watch }}]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create, update]}
{{- if or (has "sandbox" .Values.kinds) (has "sparkconnect" .Values.kinds) }}
- {apiGroups: [""], resources: [pods], verbs: [patch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [resourcequotas], verbs: [list]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
{{- if include "podmend.guarded" . }}
- {apiGroups: [""], resources: [pods], verbs: [create]}
{{- else }}
- {apiGroups: [""], resources: [podtemplates], verbs: [create]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
{{- end }}
{{- end }}
{{- if has "sparkconnect" .Values.kinds }}
- {apiGroups: [sparkoperator.k8s.io], resources: [sparkconnects/status], verbs: [patch]}
- {apiGroups: [""], resources: [services], verbs: [get, list, patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
{{- end }}
{{- if has "sparkapplication" .Values.kinds }}
- {apiGroups: [sparkoperator.k8s.io], resources: [sparkapplications/status], verbs: [patch]}
- {apiGroups: [""], resources: [pods], verbs: [delete]}
{{- if .Values.kueue }}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list, patch]}
{{- end }}
{{- end }}
{{- end }}

{{- define "podmend.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {app.kubernetes.io/name: podmend}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: podmend, namespace: {{ quote .home }}}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: podmend
  {{- include "podmend.metadata" . | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmend-home
  {{- include "podmend.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podmend], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
{{- include "podmend.binding" (dict "kind" "Role" "name" "podmend-home" "namespace" .Release.Namespace "home" .Release.Namespace) }}
{{- range $namespace := .Values.namespaces | default (list "") }}
{{- $role := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: podmend
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {app.kubernetes.io/name: podmend}
rules:
  {{- include "podmend.rules" $ | trim | nindent 2 }}
{{- include "podmend.binding" (dict "kind" $role "name" "podmend" "namespace" $namespace "home" $.Release.Namespace) }}
{{- end }}
