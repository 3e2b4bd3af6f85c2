rule_files: [../rules/recording.yml, ../rules/alerts.yml]
evaluation_interval: 1m

tests:
  - name: half of all messages late burns fast, and clears with the short window
    interval: 1m
    input_series:
      - {series: 'sendlater_lateness_seconds_count{kind="send"}', values: 0+100x120}
      - series: 'sendlater_lateness_seconds_bucket{kind="send", le="2.0"}'
        values: 0+100x60 6050+50x29 7600+100x29
    alert_rule_test:
      - {alertname: SendlaterLatenessBurnFast, eval_time: 70m, exp_alerts: []}
      - alertname: SendlaterLatenessBurnFast
        eval_time: 85m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Late messages are using up a month's allowance in two days.
              runbook: docs/runbooks.md#sendlaterlatenessburnfast
      - {alertname: SendlaterLatenessBurnFast, eval_time: 97m, exp_alerts: []}

  - name: a tenth of all messages late burns slowly
    interval: 1m
    input_series:
      - {series: 'sendlater_lateness_seconds_count{kind="send"}', values: 0+100x120}
      - {series: 'sendlater_lateness_seconds_bucket{kind="send", le="2.0"}', values: 0+90x60 5500+100x59}
    alert_rule_test:
      - {alertname: SendlaterLatenessBurnFast, eval_time: 50m, exp_alerts: []}
      - {alertname: SendlaterLatenessBurnSlow, eval_time: 10m, exp_alerts: []}
      - alertname: SendlaterLatenessBurnSlow
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Late messages are using up a month's allowance in five days.
              runbook: docs/runbooks.md#sendlaterlatenessburnslow
      - {alertname: SendlaterLatenessBurnSlow, eval_time: 95m, exp_alerts: []}

  - name: lateness within the objective burns nothing
    interval: 1m
    input_series:
      - {series: 'sendlater_lateness_seconds_count{kind="send"}', values: 0+1000x60}
      - {series: 'sendlater_lateness_seconds_bucket{kind="send", le="2.0"}', values: 0+995x60}
    alert_rule_test:
      - {alertname: SendlaterLatenessBurnFast, eval_time: 50m, exp_alerts: []}
      - {alertname: SendlaterLatenessBurnSlow, eval_time: 50m, exp_alerts: []}

  - name: one late message on a quiet fleet, and late reminders, burn nothing
    interval: 1m
    input_series:
      - {series: 'sendlater_lateness_seconds_count{kind="send"}', values: 0x10 1x50}
      - {series: 'sendlater_lateness_seconds_bucket{kind="send", le="2.0"}', values: 0x61}
      - {series: 'sendlater_lateness_seconds_count{kind="reminder"}', values: 0+100x60}
      - {series: 'sendlater_lateness_seconds_bucket{kind="reminder", le="2.0"}', values: 0x60}
    alert_rule_test:
      - {alertname: SendlaterLatenessBurnFast, eval_time: 14m, exp_alerts: []}
      - {alertname: SendlaterLatenessBurnSlow, eval_time: 30m, exp_alerts: []}

  - name: failures and expiries fire together
    interval: 1m
    input_series:
      - {series: 'sendlater_deliveries_total{kind="send", state="sent"}', values: 0+100x60}
      - {series: 'sendlater_deliveries_total{kind="send", state="failed"}', values: 0+4x20 80x40}
      - {series: 'sendlater_deliveries_total{kind="reminder", state="expired"}', values: 0+4x20 80x40}
    alert_rule_test:
      - {alertname: SendlaterDeliveriesFailing, eval_time: 3m, exp_alerts: []}
      - alertname: SendlaterDeliveriesFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than 5% of messages, reminders and pins are failing or expiring.
              runbook: docs/runbooks.md#sendlaterdeliveriesfailing
      - {alertname: SendlaterDeliveriesFailing, eval_time: 40m, exp_alerts: []}

  - name: a small share of failures is quiet
    interval: 1m
    input_series:
      - {series: 'sendlater_deliveries_total{kind="send", state="sent"}', values: 0+100x30}
      - {series: 'sendlater_deliveries_total{kind="send", state="failed"}', values: 0+2x30}
    alert_rule_test:
      - {alertname: SendlaterDeliveriesFailing, eval_time: 20m, exp_alerts: []}

  - name: one failure on a quiet fleet, and notices with no channel, are quiet
    interval: 1m
    input_series:
      - {series: 'sendlater_deliveries_total{kind="send", state="failed"}', values: 0x10 1x20}
      - {series: 'sendlater_deliveries_total{kind="notice", state="failed"}', values: 0+50x30}
    alert_rule_test:
      - {alertname: SendlaterDeliveriesFailing, eval_time: 20m, exp_alerts: []}

  - name: one unknown outcome fires for an hour
    interval: 1m
    input_series:
      - {series: 'sendlater_deliveries_total{kind="send", state="unknown"}', values: 0x70 1x70}
      - {series: 'sendlater_deliveries_total{kind="send", state="sent"}', values: 0+9x140}
    alert_rule_test:
      - {alertname: SendlaterUnknownOutcomes, eval_time: 70m, exp_alerts: []}
      - alertname: SendlaterUnknownOutcomes
        eval_time: 72m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A message may or may not have been sent.
              runbook: docs/runbooks.md#sendlaterunknownoutcomes
      - {alertname: SendlaterUnknownOutcomes, eval_time: 135m, exp_alerts: []}

  - name: an unknown outcome before a worker's first scrape fires
    interval: 1m
    input_series:
      - {series: 'sendlater_deliveries_total{kind="send", state="unknown"}', values: _x5 1x70}
    alert_rule_test:
      - {alertname: SendlaterUnknownOutcomes, eval_time: 4m, exp_alerts: []}
      - alertname: SendlaterUnknownOutcomes
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A message may or may not have been sent.
              runbook: docs/runbooks.md#sendlaterunknownoutcomes
      - {alertname: SendlaterUnknownOutcomes, eval_time: 70m, exp_alerts: []}

  - name: one invariant violation fires for an hour
    interval: 1m
    input_series:
      - {series: 'sendlater_attempts_total{kind="send", result="invariant_violation"}', values: 0x70 1x70}
      - {series: 'sendlater_attempts_total{kind="send", result="rejected"}', values: 0+9x140}
    alert_rule_test:
      - {alertname: SendlaterInvariantViolation, eval_time: 70m, exp_alerts: []}
      - alertname: SendlaterInvariantViolation
        eval_time: 72m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Frozen bytes in the database no longer match their digest.
              runbook: docs/runbooks.md#sendlaterinvariantviolation
      - {alertname: SendlaterInvariantViolation, eval_time: 135m, exp_alerts: []}

  - name: a violation before a worker's first scrape fires
    interval: 1m
    input_series:
      - {series: 'sendlater_attempts_total{kind="send", result="invariant_violation"}', values: _x5 1x70}
    alert_rule_test:
      - {alertname: SendlaterInvariantViolation, eval_time: 4m, exp_alerts: []}
      - alertname: SendlaterInvariantViolation
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Frozen bytes in the database no longer match their digest.
              runbook: docs/runbooks.md#sendlaterinvariantviolation
      - {alertname: SendlaterInvariantViolation, eval_time: 70m, exp_alerts: []}
