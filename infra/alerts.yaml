# Prometheus rules, which docs/monitoring.md explains. They are one group, so that each sees the results of those above it.
groups:
  - name: podmend
    rules:
      # Each namespace's figures, from the process that swept it last. They outlast a replica that scales to zero, but
      # end 15 minutes after the sweep. PodmendNotSweeping fires before that.
      - record: podmend:latest_sweep
        expr: topk by (namespace) (1, last_over_time(podmend_swept_timestamp_seconds[15m]) > time() - 900)
      - record: podmend:resources
        expr: >-
          max by (namespace, kind, drift, readiness)
          (last_over_time(podmend_resources[15m]) and on (namespace, process) podmend:latest_sweep) > 0
      - record: podmend:oldest_stale_seconds
        expr: >-
          max by (namespace)
          (last_over_time(podmend_oldest_stale_seconds[15m]) and on (namespace, process) podmend:latest_sweep)
      - record: podmend:slots_in_use
        expr: >-
          max by (namespace)
          (last_over_time(podmend_slots_in_use[15m]) and on (namespace, process) podmend:latest_sweep)
      - record: podmend:slots_failed
        expr: >-
          max by (namespace)
          (last_over_time(podmend_slots_failed[15m]) and on (namespace, process) podmend:latest_sweep)
      - record: podmend:changes
        expr: >-
          max by (namespace, state)
          (last_over_time(podmend_changes[15m]) and on (namespace, process) podmend:latest_sweep) > 0
      - record: podmend:held
        expr: >-
          max by (namespace, state, reason)
          (last_over_time(podmend_held[15m]) and on (namespace, process) podmend:latest_sweep) > 0
      - record: podmend:paused
        expr: >-
          max by (namespace)
          (last_over_time(podmend_paused[15m]) and on (namespace, process) podmend:latest_sweep)

      # What each counter has gained in ten minutes. A replica may be scraped only once, after its work, and increase()
      # would then give nothing. So a series that is new, or has been reset, counts in full.
      - record: podmend:actions:10m
        expr: >-
          sum by (verb) (last_over_time(podmend_actions_total[10m])
          - last_over_time(podmend_actions_total[1h] offset 10m) >= 0
          or last_over_time(podmend_actions_total[10m]))
      - record: podmend:events:10m
        expr: >-
          sum by (code) (last_over_time(podmend_events_total[10m])
          - last_over_time(podmend_events_total[1h] offset 10m) >= 0
          or last_over_time(podmend_events_total[10m]))
      - record: podmend:event_duration_seconds_bucket:10m
        expr: >-
          sum by (type, le) (last_over_time(podmend_event_duration_seconds_bucket[10m])
          - last_over_time(podmend_event_duration_seconds_bucket[1h] offset 10m) >= 0
          or last_over_time(podmend_event_duration_seconds_bucket[10m]))
      - record: podmend:api_errors:10m
        expr: >-
          sum by (code) (last_over_time(podmend_api_errors_total[10m])
          - last_over_time(podmend_api_errors_total[1h] offset 10m) >= 0
          or last_over_time(podmend_api_errors_total[10m]))
      - record: podmend:missing_rights:10m
        expr: >-
          sum by (verb, resource, namespace) (last_over_time(podmend_missing_rights_total[10m])
          - last_over_time(podmend_missing_rights_total[1h] offset 10m) >= 0
          or last_over_time(podmend_missing_rights_total[10m]))
      - record: podmend:refused_writes:10m
        expr: >-
          sum by (kind, namespace) (last_over_time(podmend_refused_writes_total[10m])
          - last_over_time(podmend_refused_writes_total[1h] offset 10m) >= 0
          or last_over_time(podmend_refused_writes_total[10m]))
      - record: podmend:dead_letters:10m
        expr: >-
          sum (last_over_time(podmend_dead_letters_total[10m])
          - last_over_time(podmend_dead_letters_total[1h] offset 10m) >= 0
          or last_over_time(podmend_dead_letters_total[10m]))

      - alert: PodmendRolloutFailed
        expr: podmend:slots_failed > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A restart in {{ $labels.namespace }} has failed, and keeps its slot. Run podmend status -n {{ $labels.namespace }}.
      - alert: PodmendChangeStopped
        expr: podmend:changes{state="Stopped"}
        labels: {severity: warning}
        annotations:
          summary: A change has failed on its first pods, and is stopped. Run podmend status -n {{ $labels.namespace }}.
      - alert: PodmendTimedOut
        expr: sum by (namespace, kind) (podmend:resources{readiness="TimedOut"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} has missed its deadline to be ready. Run podmend status -n {{ $labels.namespace }} --state TimedOut.
      - alert: PodmendLongStale
        expr: podmend:oldest_stale_seconds > 7 * 86400
        for: 1h
        labels: {severity: info}
        annotations:
          summary: A pod has been stale for {{ $value | humanizeDuration }}. Run podmend status -n {{ $labels.namespace }}.
      # The right to read Secrets is off by default, so its lack is no fault.
      - alert: PodmendMissingRight
        expr: podmend:missing_rights:10m{resource!="secrets"} > 0
        labels: {severity: warning}
        annotations:
          summary: podmend may not {{ $labels.verb }} {{ $labels.resource }}. Run podmend doctor -A --as podmend/podmend.
      - alert: PodmendWritesRefused
        expr: podmend:refused_writes:10m > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server refuses podmend's writes in {{ $labels.namespace }}. Run podmend doctor -n {{ $labels.namespace }}.
      - alert: PodmendNotSweeping
        expr: >-
          time() - max(max_over_time(podmend_last_sweep_timestamp_seconds[10m])) > 600
          or absent_over_time(podmend_last_sweep_timestamp_seconds[10m])
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: No sweep has reached its end for ten minutes, so deadlines, failed restarts and lost events go unnoticed.
      # A 403 is a missing right.
      - alert: PodmendApiErrors
        expr: sum(podmend:api_errors:10m{code!="403"}) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: podmend's calls to the API server keep failing.
      - alert: PodmendStuck
        expr: sum by (reason) (podmend:held{state="Stuck"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A stale pod can't be replaced ({{ $labels.reason }}). Run podmend plan -A.
      - alert: PodmendRolloutHeld
        expr: sum by (reason) (podmend:held{reason=~"budget|paused"})
        for: 2h
        labels: {severity: info}
        annotations:
          summary: Restarts have been held for two hours ({{ $labels.reason }}). Run podmend doctor -A.
      - alert: PodmendDeadLetters
        expr: podmend:dead_letters:10m > 0
        labels: {severity: info}
        annotations:
          summary: The Broker gave up on events. The next sweep does their work.
