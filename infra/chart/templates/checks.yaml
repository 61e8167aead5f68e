{{- /* Renders nothing. It refuses what the schema can't explain. */}}
{{- if eq .Values.runtime "knative" }}
{{- range list "serving.knative.dev/v1" "eventing.knative.dev/v1" "sources.knative.dev/v1" }}
{{- if include "podmend.lacks" (list $ .) }}
{{- fail (printf "runtime=knative needs Knative Serving and Eventing, but this cluster doesn't serve %s. Install them, or use --set runtime=deployment or --set runtime=cronjob." .) }}
{{- end }}
{{- end }}
{{- end }}
{{- range keys (pick (.Values.podLabels | default dict) "app.kubernetes.io/name" "app.kubernetes.io/component") }}
{{- fail (printf "podLabels can't set %s, by which the chart finds its pods." .) }}
{{- end }}
{{- if and (gt (int .Values.replicas) 1) (ne .Values.runtime "deployment") }}
{{- fail "replicas needs runtime=deployment. Knative scales by itself, up to knative.maxScale." }}
{{- end }}
{{- if and (.Values.serviceMonitor | default dict).enabled (eq .Values.runtime "cronjob") }}
{{- fail "serviceMonitor needs runtime=deployment or runtime=knative. A CronJob serves no metrics." }}
{{- end }}
{{- if and (.Values.serviceMonitor | default dict).enabled (not .Values.tokenSecret) }}
{{- fail "serviceMonitor needs tokenSecret, the name of a Secret with the key token. The metrics name your namespaces, so only a caller with the token gets them." }}
{{- end }}
{{- range include "podmend.hookNamespaces" . | fromJsonArray }}
{{- if eq . $.Release.Namespace }}
{{- fail "hooks.namespaces can't list podmend's own namespace, where a Job could name the account podmend." }}
{{- end }}
{{- if and $.Values.namespaces (not (has . $.Values.namespaces)) }}
{{- fail (printf "hooks.namespaces lists %s, which namespaces leaves out." .) }}
{{- end }}
{{- end }}
