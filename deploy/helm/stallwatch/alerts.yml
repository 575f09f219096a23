# Prometheus rules for stallwatch's own health, scraped as job="stallwatch". The copies of a pair
# share their `namespace` and `service` labels, or have none. Critical means that a fault would
# now go untold.
groups:
  - name: stallwatch
    rules:
      - alert: StallwatchDown
        expr: >-
          max by (job, namespace, service) (up{job="stallwatch"}) == 0
          or absent(up{job="stallwatch"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No copy of stallwatch answers, so nothing is watched.

      # The usual lag is a few seconds, and /readyz gives up at about a minute.
      - alert: StallwatchBehind
        expr: min by (job, namespace, service) (stallwatch_lag_seconds) > 120
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Pages come {{ $value | humanizeDuration }} late.

      # Only the copy that publishes can be failing to.
      - alert: StallwatchNotDelivering
        expr: >-
          max by (job, namespace, service, destination) (
            stallwatch_undelivered_messages
            unless ignoring (destination) stallwatch_primary == 0
          ) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Messages for {{ $labels.destination }} are not getting through.

      # Not critical, since stallwatch pages for this itself, as monitor_blind.
      - alert: StallwatchSourceDown
        expr: max by (job, namespace, service, source) (stallwatch_source_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No copy can read {{ $labels.source }}.

      # Longer than a restart or a move to another node takes.
      - alert: StallwatchPartnerLost
        expr: min by (job, namespace, service) (stallwatch_partner_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The pair is split or one copy is down, so pages may repeat or there is no spare.

      - alert: StallwatchRefusingSubjects
        expr: max by (job, namespace, service) (increase(stallwatch_refused_records_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: There are more subjects than the limit, and the newest are not watched.

      - alert: StallwatchFaults
        expr: max by (job, namespace, service) (increase(stallwatch_faults_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A bug kept a subject from being judged. The log names it.

      # A few stray records are usual on a shared topic; one in ten is a change of format.
      - alert: StallwatchRejectingInput
        expr: >-
          max by (job, namespace, service, source) (
            rate(stallwatch_rejects_total[10m]) / (
              rate(stallwatch_rejects_total[10m])
              + rate(stallwatch_samples_total[10m])
              + rate(stallwatch_job_events_total[10m])
            )
          ) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Much of {{ $labels.source }} cannot be read. The log says why.
