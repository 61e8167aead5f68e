{{- if eq .Values.runtime "knative" -}}
{{- $broker := "{ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: podmend}}" -}}
{{- $service := "{apiVersion: serving.knative.dev/v1, kind: Service, name: podmend}" -}}
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata:
  name: podmend
  {{- include "podmend.metadata" . | nindent 2 }}
  annotations:
    # Otherwise the retries of one event hold up its source's watch, and every event behind it.
    messaging.knative.dev/async-handler: "true"
---
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  name: podmend-sweep
  {{- include "podmend.metadata" . | nindent 2 }}
spec:
  # A pod lives for about a minute after each sweep. Deadlines wake the function in between.
  schedule: {{ .Values.schedule | default "*/5 * * * *" | quote }}
  sink: {{ $broker }}
{{- $types := list "dev.knative.sources.ping" "dev.podmend.sweep.namespace" "dev.podmend.sync.succeeded" "dev.podmend.wake" }}
{{- range $mode := list "ref" "resource" }}{{ range list "add" "update" "delete" }}
{{- $types = append $types (printf "dev.knative.apiserver.%s.%s" $mode .) }}
{{- end }}{{ end }}
{{- range $types }}
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: podmend-{{ splitList "." . | rest | rest | join "-" }}
  {{- include "podmend.metadata" $ | nindent 2 }}
spec:
  broker: podmend
  filter: {attributes: {type: {{ . }}}}
  subscriber: {ref: {{ $service }}}
  delivery:
    retry: 5
    backoffPolicy: exponential
    {{- /* The function refuses the first delivery of a wake, so that this delay is its timer. */}}
    backoffDelay: {{ ternary "PT10S" "PT0.5S" (eq . "dev.podmend.wake") }}
    deadLetterSink: {ref: {{ $service }}, uri: /dead-letter}
{{- end }}
{{- /* One source for each kind: a missing API group stops a whole adapter. A reference names no owner, so pods go whole. */}}
{{- $kinds := (.Files.Get "kinds.yaml" | fromYaml).kinds }}
{{- range $name := .Values.kinds }}{{ range $pods := list false true }}
{{- $kind := (get $kinds $name).source }}
{{- $api := include "podmend.sourceApi" (list $ $name) }}
{{- /* The adapter of a kind that isn't installed would exit, again and again. */}}
{{- if not (include "podmend.lacks" (list $ $api)) }}
---
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: podmend-{{ $name }}{{ if $pods }}-pods{{ end }}
  {{- include "podmend.metadata" $ | nindent 2 }}
spec:
  serviceAccountName: podmend
  sink: {{ $broker }}
  {{- if $.Values.namespaces }}
  namespaceSelector:
    matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson $.Values.namespaces }}}]
  {{- else }}
  namespaceSelector: {}
  {{- end }}
  {{- if $pods }}
  mode: Resource
  resources:
    - apiVersion: v1
      kind: Pod
      selector: {matchExpressions: [{key: {{ $kind.label }}, operator: Exists}]}
  {{- else }}
  mode: Reference
  resources:
    - {apiVersion: {{ $api }}, kind: {{ $kind.kind }}}
  {{- end }}
{{- end }}
{{- end }}{{ end }}
{{- end }}
