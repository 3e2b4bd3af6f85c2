# Each alert has a section in docs/runbooks.md, and cases in ../tests. `critical` is meant to page.
groups:
  - name: sendlater-alerts
    rules:
      - alert: SendlaterDeliveriesOverdue
        expr: max(sendlater_oldest_due_age_seconds) > 10
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Deliveries are past their due time and have not left.
          runbook: docs/runbooks.md#sendlaterdeliveriesoverdue

      # These two name the Station, and leave the paging to the alert above.
      - alert: SendlaterStationDown
        expr: max by (station) (sendlater_station_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The Station {{ $labels.station }} does not answer.
          runbook: docs/runbooks.md#sendlaterstationdown

      # Without ticks every Station falls behind, through no fault of its own.
      - alert: SendlaterStationBehind
        expr: |
          max by (station) (sendlater_station_oldest_due_age_seconds) > 10
          unless on () sendlater:tick_age_seconds:min > 10
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Messages or pins for {{ $labels.station }} are past their due time.
          runbook: docs/runbooks.md#sendlaterstationbehind

      - alert: SendlaterPeakAhead
        expr: max by (station) (sendlater_station_forecast_lateness_seconds) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The rate limit of {{ $labels.station }} will make a coming peak {{ $value | humanizeDuration }} late.
          runbook: docs/runbooks.md#sendlaterpeakahead

      - alert: SendlaterTickStale
        expr: sendlater:tick_age_seconds:min > 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker is handling ticks, so nothing is being sent.
          runbook: docs/runbooks.md#sendlatertickstale

      - alert: SendlaterMetricsMissing
        expr: absent(sendlater_database_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is being scraped, so the other alerts are blind.
          runbook: docs/runbooks.md#sendlatermetricsmissing

      # The gauges behind most alerts vanish with the database, so this stands in for them.
      - alert: SendlaterDatabaseDown
        expr: max(sendlater_database_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker can reach the database.
          runbook: docs/runbooks.md#sendlaterdatabasedown

      - alert: SendlaterBrokerDown
        expr: max(sendlater_broker_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker can reach Redis, so no tick arrives.
          runbook: docs/runbooks.md#sendlaterbrokerdown

      - alert: SendlaterWorkerDown
        expr: |
          up{job="sendlater"} == 0
          or (sendlater_database_up == 0 and on () max(sendlater_database_up) == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker does not answer scrapes, or is cut off from the database.
          runbook: docs/runbooks.md#sendlaterworkerdown

      # The count keeps one late message on a quiet fleet from paging.
      - alert: SendlaterLatenessBurnFast
        expr: |
          sendlater:late_sends:ratio1h > 14.4 * 0.01
          and sendlater:late_sends:ratio5m > 14.4 * 0.01
          and sendlater:late_sends:increase1h >= 5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Late messages are using up a month's allowance in two days.
          runbook: docs/runbooks.md#sendlaterlatenessburnfast

      - alert: SendlaterLatenessBurnSlow
        expr: |
          sendlater:late_sends:ratio6h > 6 * 0.01
          and sendlater:late_sends:ratio30m > 6 * 0.01
          and sendlater:late_sends:increase6h >= 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Late messages are using up a month's allowance in five days.
          runbook: docs/runbooks.md#sendlaterlatenessburnslow

      - alert: SendlaterDeliveriesFailing
        expr: sendlater:failures:ratio15m > 0.05 and sendlater:failures:increase15m >= 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of messages, reminders and pins are failing or expiring.
          runbook: docs/runbooks.md#sendlaterdeliveriesfailing

      # After `or`: what a new worker counted before its first scrape, which increase() cannot see.
      - alert: SendlaterUnknownOutcomes
        expr: |
          sum(
            increase(sendlater_deliveries_total{kind="send", state="unknown"}[1h]) > 0
            or (
              sendlater_deliveries_total{kind="send", state="unknown"}
              unless last_over_time(sendlater_deliveries_total{kind="send", state="unknown"}[1h] offset 1h)
            )
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: A message may or may not have been sent.
          runbook: docs/runbooks.md#sendlaterunknownoutcomes

      - alert: SendlaterInvariantViolation
        expr: |
          sum(
            increase(sendlater_attempts_total{result="invariant_violation"}[1h]) > 0
            or (
              sendlater_attempts_total{result="invariant_violation"}
              unless last_over_time(sendlater_attempts_total{result="invariant_violation"}[1h] offset 1h)
            )
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: Frozen bytes in the database no longer match their digest.
          runbook: docs/runbooks.md#sendlaterinvariantviolation

      - alert: SendlaterSyncStale
        expr: max(sendlater_oldest_sync_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A holder's plans have not been read from its Station for ten minutes.
          runbook: docs/runbooks.md#sendlatersyncstale

      - alert: SendlaterHoldersOverLimit
        expr: max by (reason) (sendlater_holders_over_limit) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A holder has more entries than can be read, so some of their plans are not seen.
          runbook: docs/runbooks.md#sendlaterholdersoverlimit

      - alert: SendlaterGroupBehind
        expr: max(sendlater_oldest_group_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An encrypted scope's group has been joining or behind for ten minutes, so messages there wait.
          runbook: docs/runbooks.md#sendlatergroupbehind

      # A broken group that nobody sends to is news for a day. One that a message waits for stays in view.
      - alert: SendlaterGroupBroken
        expr: |
          max(sendlater_group_waits{reason="group_broken"}) > 0
          or max(sendlater_groups{standing="broken"}) > min(min_over_time(sendlater_groups{standing="broken"}[24h]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An encrypted scope's group cannot be followed, so nothing can be sent there.
          runbook: docs/runbooks.md#sendlatergroupbroken

      - alert: SendlaterSubscriptionBehind
        expr: max(sendlater_oldest_unpushed_event_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A subscription's receiver has not taken an outcome event for ten minutes.
          runbook: docs/runbooks.md#sendlatersubscriptionbehind

      - alert: SendlaterSubscriptionDisabled
        expr: max(sendlater_subscriptions{state="disabled"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A subscription is disabled, so its outcome events are not pushed.
          runbook: docs/runbooks.md#sendlatersubscriptiondisabled

      - alert: SendlaterClocksDisagree
        expr: max(sendlater_stations_clock_skewed) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The database's clock disagrees with a Station's, so nothing is sent there.
          runbook: docs/runbooks.md#sendlaterclocksdisagree

      # With no active holder the gauge is +Inf. After `unless`: a short grant may rightly wait for a peak to pass.
      - alert: SendlaterGrantExpiring
        expr: min(sendlater_soonest_grant_expiry_seconds) < 1800 unless max(sendlater_grants_overdue) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A holder's grant expires within 30 minutes and has not been refreshed.
          runbook: docs/runbooks.md#sendlatergrantexpiring

      # It pages, since a pause silences the alerts on overdue deliveries.
      - alert: SendlaterLeftPaused
        expr: max by (scope) (sendlater_paused) > 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: The fleet or a Station has been paused for half an hour, so messages and pins wait.
          runbook: docs/runbooks.md#sendlaterleftpaused

      - alert: SendlaterHoldersPaused
        expr: sendlater:holders:max{state="paused"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Nothing is being sent for one or more paused holders.
          runbook: docs/runbooks.md#sendlaterholderspaused
