# knative: a Service that scales to zero, fed by a Broker.
# deployment: `podmend serve` and `podmend relay` in one pod.
# cronjob: a sweep on a schedule, beside the Argo CD hooks.
runtime: knative
# For runtime: deployment. One replica's relay sends at a time. More than one replica also get a PodDisruptionBudget.
replicas: 1

# Build it from infra/Containerfile, and push it where the cluster can pull it.
image:
  repository: podmend
  tag: ""  # The chart's appVersion.
  digest: ""  # As sha256:…, in place of the tag.
  pullSecrets: []

kinds: [sandbox, sparkconnect, sparkapplication, apache-sparkapplication]
# The version that Knative's source watches. The functions find it out themselves.
sandboxVersion: v1beta1
# Rights on Kueue's Workloads, for requeues.
kueue: true
# Lets on-config-change see Secrets. podmend may then read every Secret in its namespaces.
readSecrets: false
# Lets podmend bring claimed Sandboxes up to their SandboxTemplate. Its account can then choose what those pods run.
followTemplates: false
# Empty is all. With a list, podmend gets a Role in each and no ClusterRole.
namespaces: []

# The name of a Secret in the release's namespace, with the key token. Only a caller that bears this token gets a
# report or the metrics from the function, or can name a commit. With none, nobody can.
tokenSecret: ""

hooks:
  # Each gets the service account podmend-hook, for Argo CD's hooks. It has no right over another namespace.
  namespaces: []

# The ConfigMap podmend. docs/policy.md lists the keys and their defaults.
policy: {}

# When to sweep. Empty is every five minutes for knative, and every minute for cronjob.
schedule: ""
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
# More variables for each container, as in a pod: [{name: PODMEND_QPS, value: "100"}]
extraEnv: []
podAnnotations: {}
podLabels: {}
# Knative allows these four only with its kubernetes.podspec-* features.
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# Has the Prometheus Operator scrape each replica. It needs tokenSecret. Prometheus's namespace must be in networkPolicy.from.
serviceMonitor:
  enabled: false
  interval: 15s
  # Those by which your Prometheus selects ServiceMonitors.
  labels: {}

knative:
  maxScale: 4
  # Where a sweep sends one event for each namespace. Empty is the default Broker class's address.
  brokerUrl: ""

networkPolicy:
  # Only these namespaces, and podmend's own, may reach the function.
  from: [knative-serving, knative-eventing, kourier-system, istio-system, argocd, monitoring]
