# Made from infra/chart by `make generate`.
---
# Source: podmend/templates/network-policy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: podmend
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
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
                values: ["podmend","knative-serving","knative-eventing","kourier-system","istio-system","argocd","monitoring"]
---
# Source: podmend/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podmend
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
---
# Source: podmend/templates/policy.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: podmend
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
data:
  kinds: "sandbox,sparkconnect,sparkapplication,apache-sparkapplication"
  namespaces: ""
  replacement-check: pod
---
# Source: podmend/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmend
  labels: {app.kubernetes.io/name: podmend}
rules:
  - {"apiGroups":[""],"resources":["pods"],"verbs":["get","list","watch"]}
  - {"apiGroups":[""],"resources":["events"],"verbs":["create"]}
  - {"apiGroups":[""],"resources":["namespaces"],"verbs":["get"]}
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["get","create","update","list"]}
  - {"apiGroups":["agents.x-k8s.io"],"resources":["sandboxes"],"verbs":["get","list","watch"]}
  - {"apiGroups":["extensions.agents.x-k8s.io"],"resources":["sandboxclaims"],"verbs":["get","list"]}
  - {"apiGroups":["extensions.agents.x-k8s.io"],"resources":["sandboxtemplates"],"verbs":["get","list"]}
  - {"apiGroups":["extensions.agents.x-k8s.io"],"resources":["sandboxwarmpools"],"verbs":["get","list"]}
  - {"apiGroups":["agents.x-k8s.io"],"resources":["sandboxes"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["pods"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["pods/resize"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["pods/eviction"],"verbs":["create"]}
  - {"apiGroups":["policy"],"resources":["poddisruptionbudgets"],"verbs":["list"]}
  - {"apiGroups":[""],"resources":["resourcequotas"],"verbs":["list"]}
  - {"apiGroups":[""],"resources":["configmaps"],"verbs":["get"]}
  - {"apiGroups":[""],"resources":["persistentvolumeclaims"],"verbs":["get"]}
  - {"apiGroups":[""],"resources":["persistentvolumeclaims"],"verbs":["list"]}
  - {"apiGroups":[""],"resources":["pods"],"verbs":["create"]}
  - {"apiGroups":["sparkoperator.k8s.io"],"resources":["sparkconnects"],"verbs":["get","list","watch"]}
  - {"apiGroups":[""],"resources":["services"],"verbs":["get","list"]}
  - {"apiGroups":["sparkoperator.k8s.io"],"resources":["sparkconnects"],"verbs":["patch"]}
  - {"apiGroups":["sparkoperator.k8s.io"],"resources":["sparkconnects/status"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["services"],"verbs":["patch"]}
  - {"apiGroups":["sparkoperator.k8s.io"],"resources":["sparkapplications"],"verbs":["get","list","watch"]}
  - {"apiGroups":["kueue.x-k8s.io"],"resources":["workloads"],"verbs":["list"]}
  - {"apiGroups":[""],"resources":["events"],"verbs":["list"]}
  - {"apiGroups":["kueue.x-k8s.io"],"resources":["workloads"],"verbs":["patch"]}
  - {"apiGroups":["sparkoperator.k8s.io"],"resources":["sparkapplications"],"verbs":["patch"]}
  - {"apiGroups":["sparkoperator.k8s.io"],"resources":["sparkapplications/status"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["pods"],"verbs":["delete"]}
  - {"apiGroups":["spark.apache.org"],"resources":["sparkapplications"],"verbs":["get","list","watch"]}
  - {"apiGroups":["spark.apache.org"],"resources":["sparkapplications"],"verbs":["patch"]}
---
# Source: podmend/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podmend
  labels: {app.kubernetes.io/name: podmend}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podmend}
subjects:
  - {kind: ServiceAccount, name: podmend, namespace: "podmend"}
---
# Source: podmend/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmend-home
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podmend], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
# Source: podmend/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podmend-home
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podmend-home}
subjects:
  - {kind: ServiceAccount, name: podmend, namespace: "podmend"}
---
# Source: podmend/templates/knative-service.yaml
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: podmend
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend, networking.knative.dev/visibility: cluster-local}
spec:
  template:
    metadata:
      labels: {app.kubernetes.io/name: podmend}
      annotations:
        autoscaling.knative.dev/min-scale: "0"
        autoscaling.knative.dev/max-scale: "4"
        # Short, so that a replica goes soon, but longer than the time between two wakes.
        autoscaling.knative.dev/window: 15s
        # Events pile up during a cold start, and each of podmend's writes comes back as one. Only a lasting load scales out.
        autoscaling.knative.dev/panic-window-percentage: "100"
    spec:
      serviceAccountName: podmend
      enableServiceLinks: false
      volumes:
        - {name: tmp, emptyDir: {}}
      containerConcurrency: 200
      timeoutSeconds: 120
      containers:
        - name: podmend
          args: [serve, --host, 0.0.0.0]
          ports: [{containerPort: 8080}]
          readinessProbe: {httpGet: {path: /healthz}}
          image: "podmend:0.3.0"
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"50m","memory":"128Mi"}}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
          env:
            - {name: PODMEND_HOME, value: "podmend"}
            - {name: PODMEND_INSTALLED, value: "true"}
            - name: K_SINK
              value: "http://broker-ingress.knative-eventing.svc/podmend/podmend"
---
# Source: podmend/templates/knative-events.yaml
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: podmend-sandbox
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  serviceAccountName: podmend
  sink: {ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: podmend}}
  namespaceSelector: {}
  mode: Reference
  resources:
    - {apiVersion: agents.x-k8s.io/v1beta1, kind: Sandboxe}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: podmend-sandbox-pods
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  serviceAccountName: podmend
  sink: {ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: podmend}}
  namespaceSelector: {}
  mode: Resource
  resources:
    - apiVersion: v1
      kind: Pod
      selector: {matchExpressions: [{key: agents.x-k8s.io/sandbox-name-hash, operator: Exists}]}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: podmend-sparkconnect
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  serviceAccountName: podmend
  sink: {ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: podmend}}
  namespaceSelector: {}
  mode: Reference
  resources:
    - {apiVersion: sparkoperator.k8s.io/v1alpha1, kind: SparkConnect}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: podmend-sparkconnect-pods
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  serviceAccountName: podmend
  sink: {ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: podmend}}
  namespaceSelector: {}
  mode: Resource
  resources:
    - apiVersion: v1
      kind: Pod
      selector: {matchExpressions: [{key: sparkoperator.k8s.io/connect-name, operator: Exists}]}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: podmend-sparkapplication
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  serviceAccountName: podmend
  sink: {ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: podmend}}
  namespaceSelector: {}
  mode: Reference
  resources:
    - {apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: podmend-sparkapplication-pods
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  serviceAccountName: podmend
  sink: {ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: podmend}}
  namespaceSelector: {}
  mode: Resource
  resources:
    - apiVersion: v1
      kind: Pod
      selector: {matchExpressions: [{key: sparkoperator.k8s.io/app-name, operator: Exists}]}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: podmend-apache-sparkapplication
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  serviceAccountName: podmend
  sink: {ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: podmend}}
  namespaceSelector: {}
  mode: Reference
  resources:
    - {apiVersion: spark.apache.org/v1, kind: SparkApplication}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: podmend-apache-sparkapplication-pods
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  serviceAccountName: podmend
  sink: {ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: podmend}}
  namespaceSelector: {}
  mode: Resource
  resources:
    - apiVersion: v1
      kind: Pod
      selector: {matchExpressions: [{key: spark.operator/spark-app-name, operator: Exists}]}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata:
  name: podmend
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
  annotations:
    # Otherwise the retries of one event hold up its source's watch, and every event behind it.
    messaging.knative.dev/async-handler: "true"
---
# Source: podmend/templates/knative-events.yaml
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  name: podmend-sweep
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  # A pod lives for about a minute after each sweep. Deadlines wake the function in between.
  schedule: "*/5 * * * *"
  sink: {ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: podmend}}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: podmend-sources-ping
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  broker: podmend
  filter: {attributes: {type: dev.knative.sources.ping}}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}}
  delivery:
    retry: 5
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    deadLetterSink: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}, uri: /dead-letter}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: podmend-sweep-namespace
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  broker: podmend
  filter: {attributes: {type: dev.podmend.sweep.namespace}}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}}
  delivery:
    retry: 5
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    deadLetterSink: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}, uri: /dead-letter}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: podmend-sync-succeeded
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  broker: podmend
  filter: {attributes: {type: dev.podmend.sync.succeeded}}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}}
  delivery:
    retry: 5
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    deadLetterSink: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}, uri: /dead-letter}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: podmend-wake
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  broker: podmend
  filter: {attributes: {type: dev.podmend.wake}}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}}
  delivery:
    retry: 5
    backoffPolicy: exponential
    backoffDelay: PT10S
    deadLetterSink: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}, uri: /dead-letter}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: podmend-apiserver-ref-add
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  broker: podmend
  filter: {attributes: {type: dev.knative.apiserver.ref.add}}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}}
  delivery:
    retry: 5
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    deadLetterSink: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}, uri: /dead-letter}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: podmend-apiserver-ref-update
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  broker: podmend
  filter: {attributes: {type: dev.knative.apiserver.ref.update}}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}}
  delivery:
    retry: 5
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    deadLetterSink: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}, uri: /dead-letter}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: podmend-apiserver-ref-delete
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  broker: podmend
  filter: {attributes: {type: dev.knative.apiserver.ref.delete}}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}}
  delivery:
    retry: 5
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    deadLetterSink: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}, uri: /dead-letter}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: podmend-apiserver-resource-add
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  broker: podmend
  filter: {attributes: {type: dev.knative.apiserver.resource.add}}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}}
  delivery:
    retry: 5
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    deadLetterSink: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}, uri: /dead-letter}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: podmend-apiserver-resource-update
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  broker: podmend
  filter: {attributes: {type: dev.knative.apiserver.resource.update}}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}}
  delivery:
    retry: 5
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    deadLetterSink: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}, uri: /dead-letter}
---
# Source: podmend/templates/knative-events.yaml
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: podmend-apiserver-resource-delete
  namespace: "podmend"
  labels: {app.kubernetes.io/name: podmend}
spec:
  broker: podmend
  filter: {attributes: {type: dev.knative.apiserver.resource.delete}}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}}
  delivery:
    retry: 5
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    deadLetterSink: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}, uri: /dead-letter}
---
# Source: podmend/templates/guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podmend
  labels: {app.kubernetes.io/name: podmend}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, DELETE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/resize]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events]}
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [leases]}
      - apiGroups: ["agents.x-k8s.io"]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [sandboxes]
      - apiGroups: ["agents.x-k8s.io"]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [sandboxes]
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [pods]
      - apiGroups: ["sparkoperator.k8s.io"]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [sparkconnects, sparkconnects/status]
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [services]
      - apiGroups: ["kueue.x-k8s.io"]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [workloads]
      - apiGroups: ["sparkoperator.k8s.io"]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [sparkapplications, sparkapplications/status]
      - apiGroups: ["spark.apache.org"]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [sparkapplications]
  matchConditions:
    - name: podmend
      expression: >-
        request.userInfo.username == 'system:serviceaccount:podmend:podmend'
        || request.userInfo.username.matches('^system:serviceaccount:[^:]+:podmend-hook$')
    - name: real-write
      expression: "!(has(request.dryRun) && request.dryRun)"
  variables:
    - {name: what, expression: request.resource.group + '/' + request.resource.resource}
    - {name: lease, expression: variables.what == 'coordination.k8s.io/leases'}
    - {name: hook, expression: "request.userInfo.username.endsWith(':podmend-hook')"}
    - {name: resizes, expression: "request.?subResource.orValue('') == 'resize'"}
    - {name: updates, expression: "request.operation == 'UPDATE' && !variables.lease && !variables.resizes"}
    - {name: newObject, expression: dyn(object)}
    - {name: newMeta, expression: dyn(object).metadata}
    - {name: newInner1, expression: "dyn(dyn(object).?spec.?podTemplate.orValue({}))"}
    - {name: newInner4, expression: "dyn(dyn(object).?spec.?selector.orValue({}))"}
    - {name: newMap6, expression: "dyn(dyn(object).?status.?executorState.orValue({}))"}
    - {name: newNotes, expression: "dyn(dyn(object).metadata.?annotations.orValue({}))"}
    - {name: newSpec, expression: "dyn(dyn(object).?spec.orValue({}))"}
    - {name: newStatus, expression: "dyn(dyn(object).?status.orValue({}))"}
    - name: newConditions
      expression: dyn(object).?status.?conditions.orValue([]).filter(c, !c.type.startsWith('podmend.dev/'))
    - {name: oldObject, expression: dyn(oldObject)}
    - {name: oldMeta, expression: dyn(oldObject).metadata}
    - {name: oldInner1, expression: "dyn(dyn(oldObject).?spec.?podTemplate.orValue({}))"}
    - {name: oldInner4, expression: "dyn(dyn(oldObject).?spec.?selector.orValue({}))"}
    - {name: oldMap6, expression: "dyn(dyn(oldObject).?status.?executorState.orValue({}))"}
    - {name: oldNotes, expression: "dyn(dyn(oldObject).metadata.?annotations.orValue({}))"}
    - {name: oldSpec, expression: "dyn(dyn(oldObject).?spec.orValue({}))"}
    - {name: oldStatus, expression: "dyn(dyn(oldObject).?status.orValue({}))"}
    - name: oldConditions
      expression: dyn(oldObject).?status.?conditions.orValue([]).filter(c, !c.type.startsWith('podmend.dev/'))
  validations:
    - message: podmend writes only Leases named podmend-*
      expression: "!variables.lease || request.name.startsWith('podmend-')"
    - message: podmend's hooks change only the slots of a budget, and no pause
      expression: >-
        !(variables.hook && variables.lease && request.name == 'podmend-budget')
        || (request.operation == 'UPDATE'
        && (variables.newMeta.all(k, k in ["annotations","managedFields","generation","resourceVersion"] || (k in variables.oldMeta && variables.newMeta[k] == variables.oldMeta[k])) && variables.oldMeta.all(k, k in ["annotations","managedFields","generation","resourceVersion"] || k in variables.newMeta))
        && variables.oldNotes.all(k, !k.contains('paused') || (k in variables.newNotes && variables.newNotes[k] == variables.oldNotes[k]))
        && variables.newNotes.all(k, !k.contains('paused') || k in variables.oldNotes))
    - message: podmend creates pods only as dry runs, and Events only in its own name
      expression: >-
        request.operation != 'CREATE' || variables.lease
        || (variables.what == '/events' && variables.newObject.?source.?component.orValue('') == 'podmend')
    - message: podmend deletes only the pods that a kind declares
      expression: >-
        request.operation != 'DELETE' || variables.lease
        || (variables.what == '/pods'
        && variables.oldMeta.?labels[?'spark-role'].orValue('') == 'executor'
        && variables.oldMeta.?labels[?'sparkoperator.k8s.io/app-name'].hasValue())
    - message: podmend resizes only the pods that a kind declares
      expression: >-
        !variables.resizes
        || variables.oldMeta.?ownerReferences.orValue([]).exists(o, o.kind in ["Sandbox","SparkConnect"])
    - message: podmend changes no metadata but annotations
      expression: >-
        !variables.updates || ((variables.newObject.all(k, k in ["metadata","spec","status"] || (k in variables.oldObject && variables.newObject[k] == variables.oldObject[k])) && variables.oldObject.all(k, k in ["metadata","spec","status"] || k in variables.newObject))
        && (variables.newMeta.all(k, k in ["annotations","managedFields","generation","resourceVersion"] || (k in variables.oldMeta && variables.newMeta[k] == variables.oldMeta[k])) && variables.oldMeta.all(k, k in ["annotations","managedFields","generation","resourceVersion"] || k in variables.newMeta)))
    - message: podmend changes only annotations under podmend.dev/, and removes those that a kind declares
      expression: >-
        !variables.updates || variables.newNotes == variables.oldNotes
        || (variables.what == 'agents.x-k8s.io/sandboxes'
        && variables.newNotes.all(k, k.startsWith('podmend.dev/') || (k in variables.oldNotes && variables.newNotes[k] == variables.oldNotes[k]))
        && variables.oldNotes.all(k, k.startsWith('podmend.dev/') || k in variables.newNotes || k == 'agents.x-k8s.io/pod-name'))
        || (variables.what == '/pods'
        && variables.newNotes.all(k, k.startsWith('podmend.dev/') || (k in variables.oldNotes && variables.newNotes[k] == variables.oldNotes[k]))
        && variables.oldNotes.all(k, k.startsWith('podmend.dev/') || k in variables.newNotes))
        || (variables.what == 'sparkoperator.k8s.io/sparkconnects'
        && variables.newNotes.all(k, k.startsWith('podmend.dev/') || (k in variables.oldNotes && variables.newNotes[k] == variables.oldNotes[k]))
        && variables.oldNotes.all(k, k.startsWith('podmend.dev/') || k in variables.newNotes))
        || (variables.what == 'kueue.x-k8s.io/workloads'
        && variables.newNotes.all(k, k.startsWith('podmend.dev/') || (k in variables.oldNotes && variables.newNotes[k] == variables.oldNotes[k]))
        && variables.oldNotes.all(k, k.startsWith('podmend.dev/') || k in variables.newNotes))
        || (variables.what == 'sparkoperator.k8s.io/sparkapplications'
        && variables.newNotes.all(k, k.startsWith('podmend.dev/') || (k in variables.oldNotes && variables.newNotes[k] == variables.oldNotes[k]))
        && variables.oldNotes.all(k, k.startsWith('podmend.dev/') || k in variables.newNotes))
        || (variables.what == 'spark.apache.org/sparkapplications'
        && variables.newNotes.all(k, k.startsWith('podmend.dev/') || (k in variables.oldNotes && variables.newNotes[k] == variables.oldNotes[k]))
        && variables.oldNotes.all(k, k.startsWith('podmend.dev/') || k in variables.newNotes))
    - message: podmend changes no field of a spec but those that a kind declares
      expression: >-
        !variables.updates || variables.newSpec == variables.oldSpec
        || (variables.what == '/services' && (variables.newSpec.all(k, k in ["selector"] || (k in variables.oldSpec && variables.newSpec[k] == variables.oldSpec[k])) && variables.oldSpec.all(k, k in ["selector"] || k in variables.newSpec))
        && (variables.newInner4.all(k, k in ["spark-version"] || (k in variables.oldInner4 && variables.newInner4[k] == variables.oldInner4[k])) && variables.oldInner4.all(k, k in ["spark-version"] || k in variables.newInner4))
        && variables.oldMeta.?ownerReferences.orValue([]).exists(o, o.kind == 'SparkConnect'))
        || (variables.what == 'kueue.x-k8s.io/workloads' && (variables.newSpec.all(k, k in ["active"] || (k in variables.oldSpec && variables.newSpec[k] == variables.oldSpec[k])) && variables.oldSpec.all(k, k in ["active"] || k in variables.newSpec)))
        || (variables.what == 'sparkoperator.k8s.io/sparkapplications' && (variables.newSpec.all(k, k in ["suspend"] || (k in variables.oldSpec && variables.newSpec[k] == variables.oldSpec[k])) && variables.oldSpec.all(k, k in ["suspend"] || k in variables.newSpec)))
    - message: podmend changes no status but its own conditions, and removals that a kind declares
      expression: >-
        !variables.updates || variables.newStatus == variables.oldStatus
        || (variables.what == 'sparkoperator.k8s.io/sparkconnects' && (variables.newStatus.all(k, k in ["conditions"] || (k in variables.oldStatus && variables.newStatus[k] == variables.oldStatus[k])) && variables.oldStatus.all(k, k in ["conditions"] || k in variables.newStatus))
        && variables.newConditions == variables.oldConditions)
        || (variables.what == 'sparkoperator.k8s.io/sparkapplications' && (variables.newStatus.all(k, k in ["executorState"] || (k in variables.oldStatus && variables.newStatus[k] == variables.oldStatus[k])) && variables.oldStatus.all(k, k in ["executorState"] || k in variables.newStatus))
        && variables.newMap6.all(k, k in variables.oldMap6 && variables.newMap6[k] == variables.oldMap6[k]))
---
# Source: podmend/templates/guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podmend
  labels: {app.kubernetes.io/name: podmend}
spec:
  policyName: podmend
  validationActions: [Deny]
