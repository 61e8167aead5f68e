{{- if eq .Values.runtime "cronjob" -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: podmend
  {{- include "podmend.metadata" . | nindent 2 }}
spec:
  schedule: {{ .Values.schedule | default "* * * * *" | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 900
      template:
        metadata:
          labels: {app.kubernetes.io/name: podmend{{ include "podmend.podLabels" . }}}
          annotations: {{ toJson (.Values.podAnnotations | default dict) }}
        spec:
          {{- include "podmend.pod" . | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: sweep
              args: [reconcile, --all-namespaces, --yes]
              {{- include "podmend.container" . | nindent 14 }}
{{- end }}
