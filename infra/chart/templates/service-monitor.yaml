{{- if (.Values.serviceMonitor | default dict).enabled -}}
{{- /* It has an endpoint for each replica. Under Knative, a scrape through it neither wakes a replica nor keeps one up. */ -}}
apiVersion: v1
kind: Service
metadata:
  name: podmend-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: podmend, app.kubernetes.io/component: metrics}
spec:
  clusterIP: None
  # Knative lets a replica linger for 30 s after its last event. A scrape in that time gets its final counts.
  publishNotReadyAddresses: true
  {{- if eq .Values.runtime "knative" }}
  selector: {serving.knative.dev/service: podmend}
  {{- else }}
  selector: {app.kubernetes.io/name: podmend, app.kubernetes.io/component: function}
  {{- end }}
  ports: [{name: metrics, port: 8080}]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: podmend
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict "app.kubernetes.io/name" "podmend") (.Values.serviceMonitor.labels | default dict) | toJson }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: podmend, app.kubernetes.io/component: metrics}
  endpoints:
    - port: metrics
      path: /metrics
      authorization: {credentials: {name: {{ quote .Values.tokenSecret }}, key: token}}
      {{- with .Values.serviceMonitor.interval }}
      interval: {{ . }}
      {{- end }}
      # Some metrics have their own label "namespace", which the alerts use.
      honorLabels: true
{{- end }}
