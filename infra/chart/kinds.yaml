# Made from the declarations in podmend/kinds by `make generate`.
kinds:
  sandbox:
    source: {group: agents.x-k8s.io, version: v1beta1, kind: Sandboxe, label: agents.x-k8s.io/sandbox-name-hash}
    rights:
      pod:
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: ['']
          resources: [events]
          verbs: [create]
      - rule:
          apiGroups: ['']
          resources: [namespaces]
          verbs: [get]
      - rule:
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update, list]
      - rule:
          apiGroups: [agents.x-k8s.io]
          resources: [sandboxes]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: [extensions.agents.x-k8s.io]
          resources: [sandboxclaims]
          verbs: [get, list]
      - rule:
          apiGroups: [extensions.agents.x-k8s.io]
          resources: [sandboxtemplates]
          verbs: [get, list]
      - rule:
          apiGroups: [extensions.agents.x-k8s.io]
          resources: [sandboxwarmpools]
          verbs: [get, list]
      - rule:
          apiGroups: [extensions.agents.x-k8s.io]
          resources: [sandboxtemplates]
          verbs: [follow]
        when: followTemplates
      - rule:
          apiGroups: [agents.x-k8s.io]
          resources: [sandboxes]
          verbs: [patch]
      - rule:
          apiGroups: [agents.x-k8s.io]
          resources: [sandboxes]
          verbs: [patch]
        when: followTemplates
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods/resize]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods/eviction]
          verbs: [create]
      - rule:
          apiGroups: [policy]
          resources: [poddisruptionbudgets]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [resourcequotas]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [configmaps]
          verbs: [get]
      - rule:
          apiGroups: ['']
          resources: [persistentvolumeclaims]
          verbs: [get]
      - rule:
          apiGroups: ['']
          resources: [persistentvolumeclaims]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [secrets]
          verbs: [get]
        when: readSecrets
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [create]
      template:
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: ['']
          resources: [events]
          verbs: [create]
      - rule:
          apiGroups: ['']
          resources: [namespaces]
          verbs: [get]
      - rule:
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update, list]
      - rule:
          apiGroups: [agents.x-k8s.io]
          resources: [sandboxes]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: [extensions.agents.x-k8s.io]
          resources: [sandboxclaims]
          verbs: [get, list]
      - rule:
          apiGroups: [extensions.agents.x-k8s.io]
          resources: [sandboxtemplates]
          verbs: [get, list]
      - rule:
          apiGroups: [extensions.agents.x-k8s.io]
          resources: [sandboxwarmpools]
          verbs: [get, list]
      - rule:
          apiGroups: [extensions.agents.x-k8s.io]
          resources: [sandboxtemplates]
          verbs: [follow]
        when: followTemplates
      - rule:
          apiGroups: [agents.x-k8s.io]
          resources: [sandboxes]
          verbs: [patch]
      - rule:
          apiGroups: [agents.x-k8s.io]
          resources: [sandboxes]
          verbs: [patch]
        when: followTemplates
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods/resize]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods/eviction]
          verbs: [create]
      - rule:
          apiGroups: [policy]
          resources: [poddisruptionbudgets]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [resourcequotas]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [configmaps]
          verbs: [get]
      - rule:
          apiGroups: ['']
          resources: [persistentvolumeclaims]
          verbs: [get]
      - rule:
          apiGroups: ['']
          resources: [persistentvolumeclaims]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [secrets]
          verbs: [get]
        when: readSecrets
      - rule:
          apiGroups: ['']
          resources: [podtemplates]
          verbs: [create]
      - rule:
          apiGroups: ['']
          resources: [serviceaccounts]
          verbs: [get]
  sparkconnect:
    source: {group: sparkoperator.k8s.io, version: v1alpha1, kind: SparkConnect, label: sparkoperator.k8s.io/connect-name}
    rights:
      pod:
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: ['']
          resources: [events]
          verbs: [create]
      - rule:
          apiGroups: ['']
          resources: [namespaces]
          verbs: [get]
      - rule:
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update, list]
      - rule:
          apiGroups: [sparkoperator.k8s.io]
          resources: [sparkconnects]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: ['']
          resources: [services]
          verbs: [get, list]
      - rule:
          apiGroups: ['']
          resources: [configmaps]
          verbs: [get]
      - rule:
          apiGroups: [sparkoperator.k8s.io]
          resources: [sparkconnects]
          verbs: [patch]
      - rule:
          apiGroups: [sparkoperator.k8s.io]
          resources: [sparkconnects/status]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods/resize]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [services]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods/eviction]
          verbs: [create]
      - rule:
          apiGroups: [policy]
          resources: [poddisruptionbudgets]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [resourcequotas]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [persistentvolumeclaims]
          verbs: [get]
      - rule:
          apiGroups: ['']
          resources: [persistentvolumeclaims]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [secrets]
          verbs: [get]
        when: readSecrets
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [create]
      template:
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: ['']
          resources: [events]
          verbs: [create]
      - rule:
          apiGroups: ['']
          resources: [namespaces]
          verbs: [get]
      - rule:
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update, list]
      - rule:
          apiGroups: [sparkoperator.k8s.io]
          resources: [sparkconnects]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: ['']
          resources: [services]
          verbs: [get, list]
      - rule:
          apiGroups: ['']
          resources: [configmaps]
          verbs: [get]
      - rule:
          apiGroups: [sparkoperator.k8s.io]
          resources: [sparkconnects]
          verbs: [patch]
      - rule:
          apiGroups: [sparkoperator.k8s.io]
          resources: [sparkconnects/status]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods/resize]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [services]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods/eviction]
          verbs: [create]
      - rule:
          apiGroups: [policy]
          resources: [poddisruptionbudgets]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [resourcequotas]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [persistentvolumeclaims]
          verbs: [get]
      - rule:
          apiGroups: ['']
          resources: [persistentvolumeclaims]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [secrets]
          verbs: [get]
        when: readSecrets
      - rule:
          apiGroups: ['']
          resources: [podtemplates]
          verbs: [create]
      - rule:
          apiGroups: ['']
          resources: [serviceaccounts]
          verbs: [get]
  sparkapplication:
    source: {group: sparkoperator.k8s.io, version: v1beta2, kind: SparkApplication, label: sparkoperator.k8s.io/app-name}
    rights:
      pod:
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: ['']
          resources: [events]
          verbs: [create]
      - rule:
          apiGroups: ['']
          resources: [namespaces]
          verbs: [get]
      - rule:
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update, list]
      - rule:
          apiGroups: [sparkoperator.k8s.io]
          resources: [sparkapplications]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: [kueue.x-k8s.io]
          resources: [workloads]
          verbs: [list]
        when: kueue
      - rule:
          apiGroups: ['']
          resources: [events]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [configmaps]
          verbs: [get]
      - rule:
          apiGroups: ['']
          resources: [secrets]
          verbs: [get]
        when: readSecrets
      - rule:
          apiGroups: ['']
          resources: [resourcequotas]
          verbs: [list]
      - rule:
          apiGroups: [kueue.x-k8s.io]
          resources: [workloads]
          verbs: [patch]
        when: kueue
      - rule:
          apiGroups: [sparkoperator.k8s.io]
          resources: [sparkapplications]
          verbs: [patch]
      - rule:
          apiGroups: [sparkoperator.k8s.io]
          resources: [sparkapplications/status]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [delete]
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [patch]
      template:
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: ['']
          resources: [events]
          verbs: [create]
      - rule:
          apiGroups: ['']
          resources: [namespaces]
          verbs: [get]
      - rule:
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update, list]
      - rule:
          apiGroups: [sparkoperator.k8s.io]
          resources: [sparkapplications]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: [kueue.x-k8s.io]
          resources: [workloads]
          verbs: [list]
        when: kueue
      - rule:
          apiGroups: ['']
          resources: [events]
          verbs: [list]
      - rule:
          apiGroups: ['']
          resources: [configmaps]
          verbs: [get]
      - rule:
          apiGroups: ['']
          resources: [secrets]
          verbs: [get]
        when: readSecrets
      - rule:
          apiGroups: ['']
          resources: [resourcequotas]
          verbs: [list]
      - rule:
          apiGroups: [kueue.x-k8s.io]
          resources: [workloads]
          verbs: [patch]
        when: kueue
      - rule:
          apiGroups: [sparkoperator.k8s.io]
          resources: [sparkapplications]
          verbs: [patch]
      - rule:
          apiGroups: [sparkoperator.k8s.io]
          resources: [sparkapplications/status]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [delete]
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [patch]
  apache-sparkapplication:
    source: {group: spark.apache.org, version: v1, kind: SparkApplication, label: spark.operator/spark-app-name}
    rights:
      pod:
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: ['']
          resources: [events]
          verbs: [create]
      - rule:
          apiGroups: ['']
          resources: [namespaces]
          verbs: [get]
      - rule:
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update, list]
      - rule:
          apiGroups: [spark.apache.org]
          resources: [sparkapplications]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: ['']
          resources: [configmaps]
          verbs: [get]
      - rule:
          apiGroups: ['']
          resources: [secrets]
          verbs: [get]
        when: readSecrets
      - rule:
          apiGroups: ['']
          resources: [resourcequotas]
          verbs: [list]
      - rule:
          apiGroups: [spark.apache.org]
          resources: [sparkapplications]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [patch]
      template:
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: ['']
          resources: [events]
          verbs: [create]
      - rule:
          apiGroups: ['']
          resources: [namespaces]
          verbs: [get]
      - rule:
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update, list]
      - rule:
          apiGroups: [spark.apache.org]
          resources: [sparkapplications]
          verbs: [get, list]
        watched: true
      - rule:
          apiGroups: ['']
          resources: [configmaps]
          verbs: [get]
      - rule:
          apiGroups: ['']
          resources: [secrets]
          verbs: [get]
        when: readSecrets
      - rule:
          apiGroups: ['']
          resources: [resourcequotas]
          verbs: [list]
      - rule:
          apiGroups: [spark.apache.org]
          resources: [sparkapplications]
          verbs: [patch]
      - rule:
          apiGroups: ['']
          resources: [pods]
          verbs: [patch]
changes:
- group: agents.x-k8s.io
  resource: sandboxes
  annotates: true
  removes: [agents.x-k8s.io/pod-name]
- group: agents.x-k8s.io
  resource: sandboxes
  spec: [podTemplate, spec]
  owner: SandboxClaim
  when: followTemplates
- {group: '', resource: pods, annotates: true}
- {group: sparkoperator.k8s.io, resource: sparkconnects, annotates: true, conditions: true}
- group: ''
  resource: services
  spec: [selector, spark-version]
  owner: SparkConnect
- group: kueue.x-k8s.io
  resource: workloads
  annotates: true
  spec: [active]
  when: kueue
- group: sparkoperator.k8s.io
  resource: sparkapplications
  annotates: true
  spec: [suspend]
  shrinks: executorState
- {group: spark.apache.org, resource: sparkapplications, annotates: true}
resizes: [Sandbox, SparkConnect]
deletions:
- {spark-role: executor, sparkoperator.k8s.io/app-name: ''}
