# Prometheus alert rules. They expect the scrape job to be named spotweb.
# Every web process reports the same figures, so each rule folds the instances into one.
groups:
  - name: spotweb
    rules:
      - alert: SpotwebDown
        expr: absent(up{job="spotweb"} == 1)
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No web process answers, or the database is down. Guests cannot read their notices.

      - alert: SpotwebStalled
        expr: min(spotweb_healthy) == 0
        for: 30s
        labels: { severity: page }
        annotations:
          summary: The clock or the workers have stalled. /healthz says which.

      - alert: SpotwebDeadlineOverdue
        expr: max(spotweb_deadline_overdue_seconds) > 30
        labels: { severity: page }
        annotations:
          summary: A shutdown or force-off has been waiting for {{ $value | humanizeDuration }}.

      - alert: SpotwebDeadlinesLate
        expr: max by (deadline) (spotweb_deadline_lateness_seconds{stat="max"}) > 5
        labels: { severity: ticket }
        annotations:
          summary: A {{ $labels.deadline }} went out {{ $value | humanizeDuration }} late.

      - alert: SpotwebGuestWillNotDie
        expr: max(spotweb_guests_overdue) > 0
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: Guests are still on after their force-off, and their room cannot be resold.

      - alert: SpotwebNoticeMailSlow
        expr: max(spotweb_notice_latency_seconds{by="email",stat="p99"}) > 30
        labels: { severity: ticket }
        annotations:
          summary: Notices take {{ $value | humanizeDuration }} to reach the mail server.

      - alert: SpotwebMailFailing
        expr: max(spotweb_letters_failing) > 0
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: The mail server does not take some emails. The support console shows the errors.

      - alert: SpotwebOutboxBehind
        expr: max by (queue) (spotweb_outbox_age_seconds) > 30
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No worker takes the jobs of the queue {{ $labels.queue }}.

      - alert: SpotwebJobsFailing
        expr: max(spotweb_outbox_failing_jobs) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: Jobs keep raising. The workers' log has the errors.

      - alert: SpotwebHostUnreachable
        expr: max by (pool, host) (spotweb_host_unreachable) == 1
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: Host {{ $labels.host }} does not answer.

      - alert: SpotwebStrayGuests
        expr: max by (pool, host) (spotweb_host_stray_guests) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: Host {{ $labels.host }} runs guests that spotweb does not expect.

      - alert: SpotwebPoolFullOfStandardServers
        expr: >
          sum by (pool, resource) (spotweb_capacity{part=~"free|reclaimable"})
          / sum by (pool, resource) (spotweb_capacity{part="total"}) < 0.05
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Under 5% of the {{ $labels.resource }} of pool {{ $labels.pool }} is free or can be reclaimed.
