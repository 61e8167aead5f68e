apiVersion: v1
kind: ConfigMap
metadata:
  name: podmend
  {{- include "podmend.metadata" . | nindent 2 }}
data:
  kinds: {{ join "," .Values.kinds | quote }}
  namespaces: {{ join "," .Values.namespaces | quote }}
  replacement-check: {{ if include "podmend.guarded" . }}pod{{ else }}template{{ end }}
  {{- range $name, $value := .Values.policy }}
  {{ $name }}: {{ $value | quote }}
  {{- end }}
