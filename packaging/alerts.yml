# Alert rules for Prometheus. Add this file to its rule_files, and scrape Decant's /metrics as the job "decant".
# docs/on-call.md says what to do about each code.
groups:
  - name: decant
    rules:
      - alert: DecantDown
        expr: up{job="decant"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Decant at {{ $labels.instance }} does not answer, so nothing watches its clusters"

      - alert: PinotUnreachable
        expr: decant_cluster_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Decant cannot read {{ $labels.cluster }}"

      # It leaves out what is silenced, and what a running job is expected to cause.
      - alert: PinotConcern
        expr: sum by (cluster, code, severity) (decant_concerns{pages="true"}) > 0
        for: 1m
        annotations:
          summary: "{{ $labels.cluster }} has {{ $value }} of {{ $labels.code }}"

      - alert: PinotLagGrows
        expr: decant_table_lag_messages > 100000 and deriv(decant_table_lag_messages[15m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.table }} on {{ $labels.cluster }} falls further behind its stream"

      - alert: DecantJobStalled
        expr: decant_jobs{state="stalled"} > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "A job in Decant has stalled"

      - alert: DecantWebhookFails
        expr: >
          sum by (webhook) (increase(decant_webhook_attempts_total{delivered="false"}[15m])) > 0
          unless sum by (webhook) (increase(decant_webhook_attempts_total{delivered="true"}[15m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The webhook {{ $labels.webhook }} takes no alerts"
