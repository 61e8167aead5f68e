# Prometheus rules. A counter's series begins with its first increase, so a new one counts as an increase too.
groups:
  - name: podmend
    rules:
      - alert: PodmendMissingRight
        expr: >-
          sum by (verb, resource, namespace) (increase(podmend_missing_rights_total[10m]) > 0
          or (podmend_missing_rights_total unless podmend_missing_rights_total offset 10m))
        labels: {severity: warning}
        annotations:
          summary: podmend may not {{ $labels.verb }} {{ $labels.resource }}. Run podmend doctor -A --as podmend/podmend.
      - alert: PodmendWritesRefused
        expr: sum by (kind, namespace) (increase(podmend_refused_writes_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server refuses podmend's writes in {{ $labels.namespace }}. Run podmend doctor -n {{ $labels.namespace }}.
      - alert: PodmendNotSweeping
        expr: time() - max(max_over_time(podmend_last_sweep_timestamp_seconds[15m])) > 900 or absent_over_time(podmend_last_sweep_timestamp_seconds[15m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No sweep has reached its end for 15 minutes, so deadlines and lost events go unnoticed.
      - alert: PodmendApiErrors
        expr: sum(rate(podmend_api_errors_total[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: podmend's calls to the API server keep failing.
      - alert: PodmendStuck
        expr: sum by (reason) (increase(podmend_holds_total{state="Stuck"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A stale pod can't be replaced ({{ $labels.reason }}). Run podmend plan -A.
      - alert: PodmendRolloutHeld
        expr: sum by (reason) (increase(podmend_holds_total{reason=~"budget|paused"}[10m])) > 0
        for: 2h
        labels: {severity: info}
        annotations:
          summary: Restarts have been held for two hours ({{ $labels.reason }}). Run podmend doctor -A.
      - alert: PodmendDeadLetters
        expr: sum(increase(podmend_dead_letters_total[10m])) > 0
        labels: {severity: info}
        annotations:
          summary: The Broker gave up on events. The sweep does their work, up to a minute later.
