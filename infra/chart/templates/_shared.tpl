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

{{- /* Knative allows no pod-level securityContext by default, so the container carries all of it. */}}
{{- define "podmend.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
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
volumes:
  - {name: tmp, emptyDir: {}}
{{- end }}
