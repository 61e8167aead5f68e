# knative: a Service that scales to zero, fed by a Broker.
# deployment: `podmend serve` and `podmend relay` in one pod.
# cronjob: a sweep on a schedule, beside the Argo CD hooks.
runtime: knative

# Build it from infra/Containerfile, and push it where the cluster can pull it.
image:
  repository: podmend
  tag: ""  # The chart's appVersion.
  pullSecrets: []

kinds: [sandbox, sparkconnect, sparkapplication, apache-sparkapplication]
# The version that Knative's source watches. The functions find it out themselves.
sandboxVersion: v1beta1
# Rights on Kueue's Workloads, for requeues.
kueue: true
# Empty is all. With a list, podmend gets a Role in each and no ClusterRole.
namespaces: []

# The ConfigMap podmend. docs/policy.md lists the keys.
policy:
  mode: report
  min-ready: 1m
  max-restarts-per-namespace: 5

schedule: "* * * * *"
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
podAnnotations: {}
# Knative allows these two only with its kubernetes.podspec-* features.
nodeSelector: {}
tolerations: []

knative:
  maxScale: 4
  # Where a sweep sends one event for each namespace. Empty is the default Broker class's address.
  brokerUrl: ""

networkPolicy:
  # Events aren't authenticated, so only these namespaces, and podmend's own, may reach the function.
  from: [knative-serving, knative-eventing, kourier-system, istio-system, argocd, monitoring]
