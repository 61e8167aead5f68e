{{- /* CEL: the maps `variables.newX` and `variables.oldX` are equal but for the listed keys. */}}
{{- define "podmend.same" -}}
{{- $new := printf "variables.new%s" (first .) }}{{ $old := printf "variables.old%s" (first .) }}{{ $but := toJson (rest .) -}}
({{ $new }}.all(k, k in {{ $but }} || (k in {{ $old }} && {{ $new }}[k] == {{ $old }}[k])) && {{ $old }}.all(k, k in {{ $but }} || k in {{ $new }}))
{{- end }}

{{- if include "podmend.guarded" . -}}
{{- $facts := .Files.Get "kinds.yaml" | fromYaml -}}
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
      {{- range $facts.changes }}
      - apiGroups: [{{ quote .group }}]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [{{ .resource }}{{ if or .conditions .shrinks }}, {{ .resource }}/status{{ end }}]
      {{- end }}
  matchConditions:
    - name: podmend
      expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:podmend'
        || request.userInfo.username.matches('^system:serviceaccount:[^:]+:podmend-hook$')
    - name: real-write
      expression: "!(has(request.dryRun) && request.dryRun)"
  variables:
    - {name: what, expression: request.resource.group + '/' + request.resource.resource}
    - {name: lease, expression: variables.what == 'coordination.k8s.io/leases'}
    - {name: hook, expression: "request.userInfo.username.endsWith(':podmend-hook')"}
    - {name: resizes, expression: "request.?subResource.orValue('') == 'resize'"}
    - {name: updates, expression: "request.operation == 'UPDATE' && !variables.lease && !variables.resizes"}
    {{- range $age, $object := dict "new" "object" "old" "oldObject" }}
    - {name: {{ $age }}Object, expression: dyn({{ $object }})}
    - {name: {{ $age }}Meta, expression: dyn({{ $object }}).metadata}
    {{- $parts := dict "Notes" "metadata.?annotations" "Spec" "?spec" "Status" "?status" }}
    {{- range $index, $change := $facts.changes }}
    {{- if gt (len (.spec | default list)) 1 }}{{ $_ := set $parts (printf "Inner%d" $index) (printf "?spec.?%s" (first .spec)) }}{{ end }}
    {{- with .shrinks }}{{ $_ := set $parts (printf "Map%d" $index) (printf "?status.?%s" .) }}{{ end }}
    {{- end }}
    {{- range $name, $path := $parts }}
    - {name: {{ $age }}{{ $name }}, expression: "dyn(dyn({{ $object }}).{{ $path }}.orValue({}))"}
    {{- end }}
    - name: {{ $age }}Conditions
      expression: dyn({{ $object }}).?status.?conditions.orValue([]).filter(c, !c.type.startsWith('podmend.dev/'))
    {{- end }}
  validations:
    - message: podmend writes only Leases named podmend-*
      expression: "!variables.lease || request.name.startsWith('podmend-')"
    {{- /* An owner that doesn't exist would have the budget deleted, and its pauses with it. */}}
    - message: podmend's hooks change only the slots of a budget, and no pause
      expression: >-
        !(variables.hook && variables.lease && request.name == 'podmend-budget')
        || (request.operation == 'UPDATE'
        && {{ include "podmend.same" (list "Meta" "annotations" "managedFields" "generation" "resourceVersion") }}
        && variables.oldNotes.all(k, !k.contains('paused') || (k in variables.newNotes && variables.newNotes[k] == variables.oldNotes[k]))
        && variables.newNotes.all(k, !k.contains('paused') || k in variables.oldNotes))
    - message: podmend creates pods only as dry runs, and Events only in its own name
      expression: >-
        request.operation != 'CREATE' || variables.lease
        || (variables.what == '/events' && variables.newObject.?source.?component.orValue('') == 'podmend')
    - message: podmend deletes only the pods that a kind declares
      expression: >-
        request.operation != 'DELETE' || variables.lease
        {{- range $facts.deletions }}
        || (variables.what == '/pods'
        {{- range $key, $value := . }}
        && variables.oldMeta.?labels[?'{{ $key }}']{{ if $value }}.orValue('') == '{{ $value }}'{{ else }}.hasValue(){{ end }}
        {{- end }})
        {{- end }}
    {{- /* Through this subresource the API server changes nothing but sizes. */}}
    - message: podmend resizes only the pods that a kind declares
      expression: >-
        !variables.resizes
        || variables.oldMeta.?ownerReferences.orValue([]).exists(o, o.kind in {{ toJson $facts.resizes }})
    - message: podmend changes no metadata but annotations
      expression: >-
        !variables.updates || ({{ include "podmend.same" (list "Object" "metadata" "spec" "status") }}
        && {{ include "podmend.same" (list "Meta" "annotations" "managedFields" "generation" "resourceVersion") }})
    - message: podmend changes only annotations under podmend.dev/, and removes those that a kind declares
      expression: >-
        !variables.updates || variables.newNotes == variables.oldNotes
        {{- range $facts.changes }}{{ if .annotates }}
        || (variables.what == '{{ .group }}/{{ .resource }}'
        && variables.newNotes.all(k, k.startsWith('podmend.dev/') || (k in variables.oldNotes && variables.newNotes[k] == variables.oldNotes[k]))
        && variables.oldNotes.all(k, k.startsWith('podmend.dev/') || k in variables.newNotes{{ range .removes }} || k == '{{ . }}'{{ end }}))
        {{- end }}{{ end }}
    - message: podmend changes no field of a spec but those that a kind declares
      expression: >-
        !variables.updates || variables.newSpec == variables.oldSpec
        {{- range $index, $change := $facts.changes }}{{ if and .spec (or (not .when) (get $.Values (toString .when))) }}
        || (variables.what == '{{ .group }}/{{ .resource }}' && {{ include "podmend.same" (list "Spec" (first .spec)) }}
        {{- if gt (len .spec) 1 }}
        && {{ include "podmend.same" (list (printf "Inner%d" $index) (last .spec)) }}
        {{- end }}
        {{- with .owner }}
        && variables.oldMeta.?ownerReferences.orValue([]).exists(o, o.kind == '{{ . }}')
        {{- end }})
        {{- end }}{{ end }}
    - message: podmend changes no status but its own conditions, and removals that a kind declares
      expression: >-
        !variables.updates || variables.newStatus == variables.oldStatus
        {{- range $index, $change := $facts.changes }}
        {{- if .conditions }}
        || (variables.what == '{{ .group }}/{{ .resource }}' && {{ include "podmend.same" (list "Status" "conditions") }}
        && variables.newConditions == variables.oldConditions)
        {{- end }}
        {{- if .shrinks }}
        || (variables.what == '{{ .group }}/{{ .resource }}' && {{ include "podmend.same" (list "Status" .shrinks) }}
        && variables.newMap{{ $index }}.all(k, k in variables.oldMap{{ $index }} && variables.newMap{{ $index }}[k] == variables.oldMap{{ $index }}[k]))
        {{- end }}
        {{- end }}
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
