rule_files: [../rules/recording.yml, ../rules/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a subscription that lags fires after ten minutes, until it has caught up
    interval: 1m
    input_series:
      - {series: 'sendlater_oldest_unpushed_event_age_seconds{instance="a"}', values: 0+60x13 0x3}
      - {series: 'sendlater_oldest_unpushed_event_age_seconds{instance="b"}', values: 0+60x13 0x3}
    alert_rule_test:
      - {alertname: SendlaterSubscriptionBehind, eval_time: 9m, exp_alerts: []}
      - alertname: SendlaterSubscriptionBehind
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A subscription's receiver has not taken an outcome event for ten minutes.
              runbook: docs/runbooks.md#sendlatersubscriptionbehind
      - {alertname: SendlaterSubscriptionBehind, eval_time: 15m, exp_alerts: []}

  - name: a disabled subscription fires until it is resumed or removed, and a failing one does not
    interval: 1m
    input_series:
      - {series: 'sendlater_subscriptions{state="disabled", instance="a"}', values: 0x9 1x9 0x3}
      - {series: 'sendlater_subscriptions{state="failing", instance="a"}', values: 1x23}
    alert_rule_test:
      - {alertname: SendlaterSubscriptionDisabled, eval_time: 12m, exp_alerts: []}
      - alertname: SendlaterSubscriptionDisabled
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A subscription is disabled, so its outcome events are not pushed.
              runbook: docs/runbooks.md#sendlatersubscriptiondisabled
      - {alertname: SendlaterSubscriptionDisabled, eval_time: 22m, exp_alerts: []}
