{{- define "podmend.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels: {app.kubernetes.io/name: podmend}
{{- end }}

{{- /* ValidatingAdmissionPolicy is stable from 1.30. Without it, the right to create pods can't be limited to dry runs. */}}
{{- define "podmend.guarded" -}}
{{ if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}

{{- /* Knative's source guesses plurals by adding an s, so it is given the kind Sandboxe. */}}
{{- define "podmend.kinds" -}}
sandbox: {group: agents.x-k8s.io, version: {{ .Values.sandboxVersion }}, kind: Sandboxe, plural: sandboxes, label: agents.x-k8s.io/sandbox-name-hash}
sparkconnect: {group: sparkoperator.k8s.io, version: v1alpha1, kind: SparkConnect, plural: sparkconnects, label: sparkoperator.k8s.io/connect-name}
sparkapplication: {group: sparkoperator.k8s.io, version: v1beta2, kind: SparkApplication, plural: sparkapplications, label: sparkoperator.k8s.io/app-name}
apache-sparkapplication: {group: spark.apache.org, version: v1, kind: SparkApplication, plural: sparkapplications, label: spark.operator/spark-app-name}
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
