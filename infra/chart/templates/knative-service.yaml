{{- if eq .Values.runtime "knative" -}}
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: podmend
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: podmend, networking.knative.dev/visibility: cluster-local}
spec:
  template:
    metadata:
      labels: {app.kubernetes.io/name: podmend{{ include "podmend.podLabels" . }}}
      annotations:
        autoscaling.knative.dev/min-scale: "0"
        autoscaling.knative.dev/max-scale: {{ .Values.knative.maxScale | quote }}
        # Short, so that a replica goes soon, but longer than the time between two wakes.
        autoscaling.knative.dev/window: 15s
        # Events pile up during a cold start, and each of podmend's writes comes back as one. Only a lasting load scales out.
        autoscaling.knative.dev/panic-window-percentage: "100"
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "podmend.pod" . | nindent 6 }}
      containerConcurrency: 200
      timeoutSeconds: 120
      containers:
        - name: podmend
          args: [serve, --host, 0.0.0.0]
          ports: [{containerPort: 8080}]
          readinessProbe: {httpGet: {path: /healthz}}
          {{- include "podmend.container" . | nindent 10 }}
            {{- include "podmend.token" . | nindent 12 }}
            - name: K_SINK
              value: {{ .Values.knative.brokerUrl | default (printf "http://broker-ingress.knative-eventing.svc/%s/podmend" .Release.Namespace) | quote }}
{{- end }}
