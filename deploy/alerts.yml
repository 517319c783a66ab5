# Prometheus rules. docs/runbook.md has an entry for each. Name the scrape job `pin-identity`.
groups:
  - name: pin-identity
    rules:
      - alert: PinDown
        expr: up{job="pin-identity"} == 0 or absent(up{job="pin-identity"})
        for: 2m
        labels: {severity: page}
        annotations: {summary: "The service or its database does not answer, or is no longer scraped."}
      - alert: PinTargetGone
        expr: count(up{job="pin-identity"}) < count(up{job="pin-identity"} offset 1h)
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Fewer web servers are scraped than an hour ago."}
      - alert: PinRequestsFailing
        expr: >-
          max(increase(pin_requests_failed_total{status="500"}[5m])) > 0
          or max(increase(pin_requests_failed_total{status="503"}[5m])) > 20
        labels: {severity: page}
        annotations: {summary: "Requests are failing with 500, or many are turned away with 503."}
      - alert: PinOutboxStuck
        expr: max(pin_outbox_age_seconds) > 30
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Events are not being published."}
      - alert: PinCrmLate
        expr: max(pin_consumer_delay_seconds{consumer="crm"}) > 60
        labels: {severity: page}
        annotations: {summary: "CRM is more than a minute behind."}
      - alert: PinConsumerLate
        expr: max by (consumer) (pin_consumer_delay_seconds{consumer!="crm"}) > 300
        labels: {severity: page}
        annotations: {summary: "{{ $labels.consumer }} is more than five minutes behind."}
      - alert: PinWorkerSilent
        expr: min by (worker) (pin_worker_silence_seconds) > 120
        for: 1m
        labels: {severity: page}
        annotations: {summary: "No {{ $labels.worker }} process is running."}
      - alert: PinDeadLetters
        expr: max by (consumer) (pin_dead_letters) > 0
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.consumer }} could not apply a message."}
      - alert: PinRightsDrift
        expr: max(pin_integrity_problems{subject="access"}) > 0
        labels: {severity: page}
        annotations: {summary: "Effective rights differ from identity's roles."}
      - alert: PinDrift
        expr: max by (subject) (pin_integrity_problems{subject!~"access|identity"}) > 0
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.subject }} differs from its source."}
      - alert: PinInvariantBroken
        expr: max(pin_integrity_problems{subject="identity"}) > 0
        labels: {severity: page}
        annotations: {summary: "A membership invariant does not hold."}
      - alert: PinExitUnconfirmed
        expr: max(pin_exits_unconfirmed) > 0
        labels: {severity: page}
        annotations: {summary: "A system has not confirmed an exit within five minutes."}
      - alert: PinTerminationOverdue
        expr: max(pin_terminations_overdue) > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "A scheduled termination or a resignation is past its moment."}
      - alert: PinTimerFailing
        expr: max(increase(pin_timer_failures_total[15m])) > 0
        labels: {severity: ticket}
        annotations: {summary: "A termination, or other timed work, raised an unexpected error."}
      - alert: PinDeliveriesFailing
        expr: max(delta(pin_deliveries_failed[1h])) > 0
        labels: {severity: ticket}
        annotations: {summary: "SMS or e-mails have been given up on."}
      - alert: PinSenderLate
        expr: max by (sender) (pin_sender_wait_seconds) > 1800
        labels: {severity: ticket}
        annotations: {summary: "A message has waited half an hour for {{ $labels.sender }}."}
      - alert: PinSmsBudgetLow
        expr: max(pin_stranger_sms_spent) > 0.8 * max(pin_stranger_sms_budget)
        labels: {severity: page}
        annotations: {summary: "Most of the day's codes to unknown numbers have been sent."}
      - alert: PinRecordBehind
        expr: max(pin_record_lag_events) > 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Events are not reaching the record that a restore needs."}
      - alert: PinRecordLost
        expr: max(pin_record_lost) > 0
        labels: {severity: ticket}
        annotations: {summary: "The journal or Kafka has lost events."}
      - alert: PinBackupFailed
        expr: max(pin_backup_failed) > 0 or max(pin_backup_age_seconds) > 26 * 3600
        labels: {severity: page}
        annotations: {summary: "The last backup failed, or is over 26 hours old."}
