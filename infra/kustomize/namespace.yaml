apiVersion: v1
kind: Namespace
metadata:
  name: podmend
  labels:
    # Not enforced, because Knative adds pods and containers of its own here.
    pod-security.kubernetes.io/warn: restricted
