apiVersion: v1
kind: ConfigMap
metadata:
  name: podmend
  {{- include "podmend.metadata" . | nindent 2 }}
data:
  kinds: {{ join "," .Values.kinds | quote }}
  namespaces: {{ join "," .Values.namespaces | quote }}
  replacement-check: {{ include "podmend.check" . }}
  {{- range $name, $value := .Values.policy }}
  {{- /* YAML reads an unquoted off as false. */}}
  {{ $name }}: {{ ternary "off" $value (and (ne $name "dry-run") (eq (toString $value) "false")) | quote }}
  {{- end }}
