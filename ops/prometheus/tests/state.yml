rule_files: [../rules/recording.yml, ../rules/alerts.yml]
evaluation_interval: 1m

tests:
  - name: an overdue delivery fires until it has left
    interval: 1m
    input_series:
      - {series: 'sendlater_oldest_due_age_seconds{instance="a"}', values: 0 30+60x4 0x3}
      - {series: 'sendlater_oldest_due_age_seconds{instance="b"}', values: 0 30+60x4 0x3}
    alert_rule_test:
      - {alertname: SendlaterDeliveriesOverdue, eval_time: 2m, exp_alerts: []}
      - alertname: SendlaterDeliveriesOverdue
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Deliveries are past their due time and have not left.
              runbook: docs/runbooks.md#sendlaterdeliveriesoverdue
      - {alertname: SendlaterDeliveriesOverdue, eval_time: 7m, exp_alerts: []}

  - name: replicas do not add up to an overdue delivery
    interval: 1m
    input_series:
      - {series: 'sendlater_oldest_due_age_seconds{instance="a"}', values: 8x10}
      - {series: 'sendlater_oldest_due_age_seconds{instance="b"}', values: 8x10}
    alert_rule_test:
      - {alertname: SendlaterDeliveriesOverdue, eval_time: 9m, exp_alerts: []}

  - name: ticks that stop fire until they come back
    interval: 1m
    input_series:
      - {series: 'sendlater_last_tick_timestamp_seconds{instance="a"}', values: 0+60x3 180x3 480+60x3}
      - {series: 'sendlater_last_tick_timestamp_seconds{instance="b"}', values: 0+60x3 180x3 480+60x3}
    alert_rule_test:
      - {alertname: SendlaterTickStale, eval_time: 3m, exp_alerts: []}
      - alertname: SendlaterTickStale
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker is handling ticks, so nothing is being sent.
              runbook: docs/runbooks.md#sendlatertickstale
      - {alertname: SendlaterTickStale, eval_time: 9m, exp_alerts: []}

  - name: metrics are missing only once the last worker has gone
    interval: 1m
    input_series:
      - {series: 'sendlater_database_up{instance="a"}', values: 1 stale}
      - {series: 'sendlater_database_up{instance="b"}', values: 1x5 stale _x4 1x3}
    alert_rule_test:
      - {alertname: SendlaterMetricsMissing, eval_time: 5m, exp_alerts: []}
      - alertname: SendlaterMetricsMissing
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker is being scraped, so the other alerts are blind.
              runbook: docs/runbooks.md#sendlatermetricsmissing
      - {alertname: SendlaterMetricsMissing, eval_time: 12m, exp_alerts: []}

  - name: the database is down only if no worker reaches it
    interval: 1m
    input_series:
      - {series: 'sendlater_database_up{instance="a"}', values: 0x20}
      - {series: 'sendlater_database_up{instance="b"}', values: 1x7 0x7 1x4}
    alert_rule_test:
      - {alertname: SendlaterDatabaseDown, eval_time: 7m, exp_alerts: []}
      - alertname: SendlaterDatabaseDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker can reach the database.
              runbook: docs/runbooks.md#sendlaterdatabasedown
      - {alertname: SendlaterDatabaseDown, eval_time: 17m, exp_alerts: []}
      - alertname: SendlaterWorkerDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: A worker does not answer scrapes, or is cut off from the database.
              runbook: docs/runbooks.md#sendlaterworkerdown
      - {alertname: SendlaterWorkerDown, eval_time: 15m, exp_alerts: []}

  - name: Redis is down only if no worker reaches it
    interval: 1m
    input_series:
      - {series: 'sendlater_broker_up{instance="a"}', values: 0x20}
      - {series: 'sendlater_broker_up{instance="b"}', values: 1x7 0x7 1x4}
    alert_rule_test:
      - {alertname: SendlaterBrokerDown, eval_time: 7m, exp_alerts: []}
      - alertname: SendlaterBrokerDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker can reach Redis, so no tick arrives.
              runbook: docs/runbooks.md#sendlaterbrokerdown
      - {alertname: SendlaterBrokerDown, eval_time: 17m, exp_alerts: []}

  - name: a worker that stays silent fires, and a restart does not
    interval: 1m
    input_series:
      - {series: 'up{job="sendlater", instance="a"}', values: 1 0 0 1 0x7 1x2}
      - {series: 'up{job="other", instance="b"}', values: 0x14}
    alert_rule_test:
      - {alertname: SendlaterWorkerDown, eval_time: 2m, exp_alerts: []}
      - alertname: SendlaterWorkerDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: sendlater, instance: a}
            exp_annotations:
              summary: A worker does not answer scrapes, or is cut off from the database.
              runbook: docs/runbooks.md#sendlaterworkerdown
      - {alertname: SendlaterWorkerDown, eval_time: 13m, exp_alerts: []}

  - name: a holder that is not synced fires until it is
    interval: 1m
    input_series:
      - {series: 'sendlater_oldest_sync_age_seconds{instance="a"}', values: 30+60x12 30x3}
      - {series: 'sendlater_oldest_sync_age_seconds{instance="b"}', values: 30+60x12 30x3}
    alert_rule_test:
      - {alertname: SendlaterSyncStale, eval_time: 9m, exp_alerts: []}
      - alertname: SendlaterSyncStale
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A holder's plans have not been read from its Station for ten minutes.
              runbook: docs/runbooks.md#sendlatersyncstale
      - {alertname: SendlaterSyncStale, eval_time: 14m, exp_alerts: []}

  - name: a grant that runs low fires until it is refreshed
    interval: 1m
    input_series:
      - {series: 'sendlater_soonest_grant_expiry_seconds{instance="a"}', values: 1980-60x8 28800x3}
      - {series: 'sendlater_soonest_grant_expiry_seconds{instance="b"}', values: 1980-60x8 28800x3}
    alert_rule_test:
      - {alertname: SendlaterGrantExpiring, eval_time: 3m, exp_alerts: []}
      - alertname: SendlaterGrantExpiring
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A holder's grant expires within 30 minutes and has not been refreshed.
              runbook: docs/runbooks.md#sendlatergrantexpiring
      - {alertname: SendlaterGrantExpiring, eval_time: 10m, exp_alerts: []}

  - name: a short grant whose refresh waits for a peak fires only in its last quarter
    interval: 1m
    input_series:
      - {series: 'sendlater_soonest_grant_expiry_seconds{instance="a"}', values: 1800-60x20}
      - {series: 'sendlater_grants_overdue{instance="a"}', values: 0x15 1x4}
    alert_rule_test:
      - {alertname: SendlaterGrantExpiring, eval_time: 15m, exp_alerts: []}
      - alertname: SendlaterGrantExpiring
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A holder's grant expires within 30 minutes and has not been refreshed.
              runbook: docs/runbooks.md#sendlatergrantexpiring

  - name: clocks that disagree fire until they agree, and a brief step does not
    interval: 1m
    input_series:
      - {series: 'sendlater_stations_clock_skewed{instance="a"}', values: 0 1 0 1x3 0x2}
      - {series: 'sendlater_stations_clock_skewed{instance="b"}', values: 0 1 0 1x3 0x2}
    alert_rule_test:
      - {alertname: SendlaterClocksDisagree, eval_time: 1m, exp_alerts: []}
      - alertname: SendlaterClocksDisagree
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The database's clock disagrees with a Station's, so nothing is sent there.
              runbook: docs/runbooks.md#sendlaterclocksdisagree
      - {alertname: SendlaterClocksDisagree, eval_time: 8m, exp_alerts: []}

  - name: a holder over a limit fires once for each reason, until they are under it
    interval: 1m
    input_series:
      - {series: 'sendlater_holders_over_limit{reason="list_too_large", instance="a"}', values: 1x7 0x4}
      - {series: 'sendlater_holders_over_limit{reason="list_too_large", instance="b"}', values: 1x7 0x4}
      - {series: 'sendlater_holders_over_limit{reason="too_many_entries", instance="a"}', values: 0 2x6 0x4}
    alert_rule_test:
      - {alertname: SendlaterHoldersOverLimit, eval_time: 4m, exp_alerts: []}
      - alertname: SendlaterHoldersOverLimit
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, reason: list_too_large}
            exp_annotations:
              summary: A holder has more entries than can be read, so some of their plans are not seen.
              runbook: docs/runbooks.md#sendlaterholdersoverlimit
          - exp_labels: {severity: warning, reason: too_many_entries}
            exp_annotations:
              summary: A holder has more entries than can be read, so some of their plans are not seen.
              runbook: docs/runbooks.md#sendlaterholdersoverlimit
      - {alertname: SendlaterHoldersOverLimit, eval_time: 9m, exp_alerts: []}

  - name: a fleet with no active holder has no grant to expire
    interval: 1m
    input_series:
      - {series: 'sendlater_soonest_grant_expiry_seconds{instance="a"}', values: Inf Inf Inf Inf Inf}
      - {series: 'sendlater_soonest_grant_expiry_seconds{instance="b"}', values: Inf Inf Inf Inf Inf}
    alert_rule_test:
      - {alertname: SendlaterGrantExpiring, eval_time: 4m, exp_alerts: []}

  - name: a holder that stays paused fires, and is counted once
    interval: 1m
    input_series:
      - {series: 'sendlater_holders{state="paused", instance="a"}', values: 0 1x17 0x3}
      - {series: 'sendlater_holders{state="paused", instance="b"}', values: 0 1x17 0x3}
      - {series: 'sendlater_holders{state="active", instance="a"}', values: 9x22}
    alert_rule_test:
      - {alertname: SendlaterHoldersPaused, eval_time: 15m, exp_alerts: []}
      - alertname: SendlaterHoldersPaused
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, state: paused}
            exp_annotations:
              summary: Nothing is being sent for one or more paused holders.
              runbook: docs/runbooks.md#sendlaterholderspaused
      - {alertname: SendlaterHoldersPaused, eval_time: 20m, exp_alerts: []}
    promql_expr_test:
      - expr: sendlater:holders:max{state="paused"}
        eval_time: 5m
        exp_samples: [{labels: 'sendlater:holders:max{state="paused"}', value: 1}]
