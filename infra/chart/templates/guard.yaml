{{- /* CEL: the maps `variables.newX` and `variables.oldX` are equal but for the listed keys. */}}
{{- define "podmend.same" -}}
{{- $new := printf "variables.new%s" (first .) }}{{ $old := printf "variables.old%s" (first .) }}{{ $but := toJson (rest .) -}}
({{ $new }}.all(k, k in {{ $but }} || (k in {{ $old }} && {{ $new }}[k] == {{ $old }}[k])) && {{ $old }}.all(k, k in {{ $but }} || k in {{ $new }}))
{{- end }}

{{- if include "podmend.guarded" . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podmend
  labels: {app.kubernetes.io/name: podmend}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [pods, services]}
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [leases]}
      - apiGroups: [agents.x-k8s.io, sparkoperator.k8s.io, spark.apache.org, kueue.x-k8s.io]
        apiVersions: [v1, v1alpha1, v1beta1, v1beta2]
        operations: [UPDATE]
        resources: [sandboxes, sparkconnects, sparkconnects/status, sparkapplications, sparkapplications/status, workloads]
  matchConditions:
    - name: podmend
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:podmend'
    - name: real-write
      expression: "!(has(request.dryRun) && request.dryRun)"
  variables:
    - {name: what, expression: request.resource.resource}
    - {name: updates, expression: request.operation == 'UPDATE' && request.resource.resource != 'leases'}
    {{- range $age, $object := dict "new" "object" "old" "oldObject" }}
    - {name: {{ $age }}Meta, expression: dyn({{ $object }}).metadata}
    {{- range $name, $path := dict "Notes" "metadata.?annotations" "Spec" "?spec" "Status" "?status" "Selector" "?spec.?selector" "Executors" "?status.?executorState" }}
    - {name: {{ $age }}{{ $name }}, expression: "dyn(dyn({{ $object }}).{{ $path }}.orValue({}))"}
    {{- end }}
    - name: {{ $age }}Conditions
      expression: dyn({{ $object }}).?status.?conditions.orValue([]).filter(c, !c.type.startsWith('podmend.dev/'))
    {{- end }}
  validations:
    - message: podmend writes only Leases named podmend-*
      expression: variables.what != 'leases' || request.name.startsWith('podmend-')
    - message: podmend creates pods only as dry runs
      expression: request.operation != 'CREATE' || variables.what == 'leases'
    - message: podmend deletes only the executors of a SparkApplication
      expression: >-
        request.operation != 'DELETE' || variables.what == 'leases' || (variables.what == 'pods'
        && variables.oldMeta.?labels[?'spark-role'].orValue('') == 'executor'
        && variables.oldMeta.?labels[?'sparkoperator.k8s.io/app-name'].hasValue())
    - message: podmend changes no metadata but annotations
      expression: >-
        !variables.updates || {{ include "podmend.same" (list "Meta" "annotations" "managedFields" "generation" "resourceVersion") }}
    - message: podmend changes only annotations under podmend.dev/, and removes a Sandbox's pod-name
      expression: >-
        !variables.updates || (variables.newNotes.all(k, (k.startsWith('podmend.dev/') && variables.what != 'services')
        || (k in variables.oldNotes && variables.newNotes[k] == variables.oldNotes[k]))
        && variables.oldNotes.all(k, k.startsWith('podmend.dev/') || k in variables.newNotes
        || (k == 'agents.x-k8s.io/pod-name' && variables.what == 'sandboxes')))
    - message: podmend changes no spec but a SparkApplication's suspend, a Workload's active and a SparkConnect Service's version
      expression: >-
        !variables.updates || variables.newSpec == variables.oldSpec
        || (variables.what == 'sparkapplications' && request.resource.group == 'sparkoperator.k8s.io'
        && {{ include "podmend.same" (list "Spec" "suspend") }})
        || (variables.what == 'workloads' && {{ include "podmend.same" (list "Spec" "active") }})
        || (variables.what == 'services' && variables.oldMeta.?ownerReferences.orValue([]).exists(o, o.kind == 'SparkConnect')
        && {{ include "podmend.same" (list "Spec" "selector") }}
        && {{ include "podmend.same" (list "Selector" "spark-version") }})
    - message: podmend changes no status but its own conditions and removals from executorState
      expression: >-
        !variables.updates || request.?subResource.orValue('') != 'status' || (variables.what == 'sparkconnects'
        ? {{ include "podmend.same" (list "Status" "conditions") }}
        && variables.newConditions == variables.oldConditions
        : {{ include "podmend.same" (list "Status" "executorState") }}
        && variables.newExecutors.all(k, k in variables.oldExecutors && variables.newExecutors[k] == variables.oldExecutors[k]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podmend
  labels: {app.kubernetes.io/name: podmend}
spec:
  policyName: podmend
  validationActions: [Deny]
{{- end }}
