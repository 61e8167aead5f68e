{{- /* Given the root, and whether the account watches. */}}
{{- define "podmend.rules" -}}
{{- $root := first . }}{{ $watches := last . }}
{{- $kinds := ($root.Files.Get "kinds.yaml" | fromYaml).kinds }}
{{- $rules := list }}
{{- range $root.Values.kinds }}{{ range get (get $kinds .).rights (include "podmend.check" $root) }}
{{- if or (not .when) (get $root.Values (toString .when)) }}
{{- $verbs := ternary (append .rule.verbs "watch") .rule.verbs (and (not (empty .watched)) $watches) }}
{{- $rules = append $rules (merge (dict "verbs" $verbs) .rule) }}
{{- end }}
{{- end }}{{ end }}
{{- range uniq $rules }}
- {{ toJson . }}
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
  {{- include "podmend.rules" (list $ (ne $.Values.runtime "cronjob")) | trim | nindent 2 }}
{{- include "podmend.binding" (dict "kind" $role "name" "podmend" "namespace" $namespace "home" $.Release.Namespace) }}
{{- end }}
