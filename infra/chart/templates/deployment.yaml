{{- if eq .Values.runtime "deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podmend
  {{- include "podmend.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas | default 1 }}
  selector:
    matchLabels: {app.kubernetes.io/name: podmend, app.kubernetes.io/component: function}
  template:
    metadata:
      labels: {app.kubernetes.io/name: podmend, app.kubernetes.io/component: function{{ include "podmend.podLabels" . }}}
      annotations:
        # The relay chooses what to watch when it starts.
        podmend.dev/scope: {{ list .Values.kinds .Values.namespaces | toJson | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "podmend.pod" . | nindent 6 }}
      containers:
        - name: serve
          args: [serve, --host, 0.0.0.0]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /healthz, port: http}}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          {{- include "podmend.container" . | nindent 10 }}
            # By this the function knows the relay beside it, which alone is told of the next deadlines.
            - {name: PODMEND_RELAY_KEY, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            {{- include "podmend.token" . | nindent 12 }}
        - name: relay
          args: [relay, --sink, "http://127.0.0.1:8080", --group, chart]
          {{- include "podmend.container" . | nindent 10 }}
            - {name: PODMEND_RELAY_KEY, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
---
apiVersion: v1
kind: Service
metadata:
  name: podmend
  {{- include "podmend.metadata" . | nindent 2 }}
spec:
  selector: {app.kubernetes.io/name: podmend, app.kubernetes.io/component: function}
  ports: [{name: http, port: 80, targetPort: http}]
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podmend
  {{- include "podmend.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: podmend, app.kubernetes.io/component: function}
{{- end }}
{{- end }}
