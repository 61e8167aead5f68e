apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: podmend
  {{- include "podmend.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: podmend}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchExpressions:
              - key: kubernetes.io/metadata.name
                operator: In
                values: {{ prepend (.Values.networkPolicy.from | default list) .Release.Namespace | uniq | toJson }}
