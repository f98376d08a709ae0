# Run by `promtool test rules`.
rule_files: [alerts.yml]
tests:
  - name: a concern alerts once it has lasted, unless it is silenced, expected or brief
    interval: 30s
    input_series:
      - series: decant_concerns{cluster="east", code="table.stuck", severity="critical", pages="true"}
        values: 3x10
      - series: decant_concerns{cluster="east", code="table.paused", severity="warning", pages="false"}
        values: 1x10
      - series: decant_concerns{cluster="east", code="table.short", severity="warning", pages="true"}
        values: _ _ _ 1 stale
    alert_rule_test:
      - {eval_time: 30s, alertname: PinotConcern}
      - eval_time: 3m
        alertname: PinotConcern
        exp_alerts:
          - exp_labels: {cluster: east, code: table.stuck, severity: critical}
            exp_annotations: {summary: east has 3 of table.stuck}

  - name: not knowing alerts too
    interval: 1m
    input_series:
      - {series: 'up{job="decant", instance="a:7878"}', values: 1 0x9}
      - {series: 'decant_cluster_up{cluster="east"}', values: 0x10}
      - {series: 'decant_cluster_up{cluster="west"}', values: 1x10}
    alert_rule_test:
      - eval_time: 5m
        alertname: DecantDown
        exp_alerts:
          - exp_labels: {job: decant, instance: "a:7878", severity: critical}
            exp_annotations: {summary: "Decant at a:7878 does not answer, so nothing watches its clusters"}
      - eval_time: 5m
        alertname: PinotUnreachable
        exp_alerts:
          - exp_labels: {cluster: east, severity: critical}
            exp_annotations: {summary: Decant cannot read east}

  - name: a lag alerts while it grows, and not while its table catches up
    interval: 1m
    input_series:
      - {series: 'decant_table_lag_messages{cluster="east", table="slow_REALTIME"}', values: 200000+1000x30}
      - {series: 'decant_table_lag_messages{cluster="east", table="copy_REALTIME"}', values: 900000-1000x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: PinotLagGrows
        exp_alerts:
          - exp_labels: {cluster: east, table: slow_REALTIME, severity: warning}
            exp_annotations: {summary: slow_REALTIME on east falls further behind its stream}

  - name: a stalled job and a webhook that only fails
    interval: 1m
    input_series:
      - {series: 'decant_jobs{state="stalled"}', values: 1x20}
      - {series: 'decant_webhook_attempts_total{webhook="pager", delivered="false"}', values: 0+1x20}
      - {series: 'decant_webhook_attempts_total{webhook="chat", delivered="false"}', values: 0+1x20}
      - {series: 'decant_webhook_attempts_total{webhook="chat", delivered="true"}', values: 0+1x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: DecantJobStalled
        exp_alerts:
          - exp_labels: {state: stalled, severity: warning}
            exp_annotations: {summary: A job in Decant has stalled}
      - eval_time: 15m
        alertname: DecantWebhookFails
        exp_alerts:
          - exp_labels: {webhook: pager, severity: warning}
            exp_annotations: {summary: The webhook pager takes no alerts}
