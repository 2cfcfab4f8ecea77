# Prometheus rules for one deployment, scraped as the job `firelane`. See docs/monitoring.md.
# They watch Firelane itself. It reports a failing automation to its owner without them.
groups:
  - name: firelane
    rules:
      - alert: FirelaneProcessDown
        expr: up{job="firelane"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: FirelaneGaugesMissing
        expr: max by (source) (firelane_source_up) == 0 or absent(firelane_source_up)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The API, the bus or the database is down, so the rules on backlogs are blind

      - alert: FirelaneTurningWebhooksAway
        expr: sum(increase(firelane_webhook_answers_total{status="503"}[5m])) > 0
        labels: {severity: page}
        annotations:
          summary: Webhooks were answered 503, and not every sender tries again

      - alert: FirelaneDeferringMail
        expr: sum(increase(firelane_smtp_answers_total{code="451"}[10m])) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Senders of mail keep being told to try later

      - alert: FirelaneConsumerBehind
        expr: max by (group, topic) (firelane_consumer_lag) > 5000
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.group }} has {{ $value }} records of {{ $labels.topic }} to read"

      - alert: FirelaneOutboxStuck
        expr: max(firelane_outbox_age_seconds) > 60
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Changes, slots and outcomes are not reaching the bus

      - alert: FirelaneRunsNotStarting
        expr: max(firelane_runs_due_age_seconds) > 300
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "A run has been due for {{ $value | humanizeDuration }}: runners are down or full"

      - alert: FirelaneSchedulerStopped
        expr: max(firelane_schedule_overdue_seconds) > 60
        for: 2m
        labels: {severity: page}
        annotations:
          summary: A slot is overdue, and is missed once its catch_up window closes

      - alert: FirelaneSchedulesLate
        expr: histogram_quantile(0.99, sum by (le) (rate(firelane_schedule_lateness_seconds_bucket[10m]))) > 5
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Slots fire more than 5 s late

      - alert: FirelaneAdmissionSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(firelane_admission_delay_seconds_bucket[10m]))) > 5
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Fires wait more than 5 s for a runner to admit them

      - alert: FirelaneManyRunsFailing
        expr: |
          sum(rate(firelane_runs_ended_total{status=~"failed|partly_failed|timed_out"}[15m]))
            / sum(rate(firelane_runs_ended_total{status!~"skipped|missed|refused"}[15m])) > 0.25
        for: 20m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value | humanizePercentage }} of runs fail"

      - alert: FirelaneDeadLetters
        expr: max(firelane_dead_letters) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} records could not be handled: see firelane dead-letters"

      - alert: FirelaneAlertsUndelivered
        expr: |
          sum by (channel) (increase(firelane_alerts_failed_total[1h])) > 3
            unless sum by (channel) (increase(firelane_alerts_delivered_total[1h])) > 0
        labels: {severity: page}
        annotations:
          summary: "Firelane cannot deliver its own alerts by {{ $labels.channel }}"
