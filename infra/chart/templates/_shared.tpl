{{- define "podmend.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels: {app.kubernetes.io/name: podmend}
{{- end }}

{{- /* ValidatingAdmissionPolicy is stable from 1.30. Without it, the right to create pods can't be limited to dry runs. */}}
{{- define "podmend.guarded" -}}
{{ if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}

{{- define "podmend.check" -}}
{{ if include "podmend.guarded" . }}pod{{ else }}template{{ end }}
{{- end }}

{{- /*
Given the root and a group/version: whether the cluster is known not to serve it. Helm with a cluster, and Argo CD,
list each kind that is served. A plain `helm template` lists no kind, and then nothing counts as missing.
*/}}
{{- define "podmend.lacks" -}}
{{- $served := (first .).Capabilities.APIVersions -}}
{{ if and ($served.Has "apps/v1/Deployment") (not ($served.Has (last .))) }}true{{ end }}
{{- end }}

{{- /* Given the root and a kind's name: the group/version that Knative's source watches. */}}
{{- define "podmend.sourceApi" -}}
{{- $source := (get ((first .).Files.Get "kinds.yaml" | fromYaml).kinds (last .)).source -}}
{{ $source.group }}/{{ get (first .).Values (printf "%sVersion" (last .)) | default $source.version }}
{{- end }}

{{- /* To follow the chart's own labels in a flow mapping. */}}
{{- define "podmend.podLabels" -}}
{{ range $key, $value := .Values.podLabels }}, {{ quote $key }}: {{ quote $value }}{{ end }}
{{- end }}

{{- /* Knative allows no pod-level securityContext by default, so the container carries all of it. */}}
{{- define "podmend.container" -}}
{{- if .Values.image.digest -}}
image: {{ printf "%s@%s" .Values.image.repository .Values.image.digest | quote }}
{{- else -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
resources: {{ toJson .Values.resources }}
securityContext:
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
env:
  - {name: PODMEND_HOME, value: {{ .Release.Namespace | quote }}}
  - {name: PODMEND_INSTALLED, value: "true"}
  {{- range .Values.extraEnv }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- /* To follow a function's variables. Without its Secret the function still runs, and tells nobody anything. */}}
{{- define "podmend.token" -}}
{{- with .Values.tokenSecret -}}
- {name: PODMEND_TOKEN, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: token, optional: true}}}
{{- end }}
{{- end }}

{{- define "podmend.hookNamespaces" -}}
{{ (.Values.hooks | default dict).namespaces | default list | toJson }}
{{- end }}

{{- define "podmend.pod" -}}
serviceAccountName: podmend
enableServiceLinks: false
{{- with .Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- with .Values.affinity }}
affinity: {{ toJson . }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
{{- end }}
