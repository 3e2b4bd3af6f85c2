rule_files: [../rules/recording.yml, ../rules/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a group that lags fires after ten minutes, until it has caught up
    interval: 1m
    input_series:
      - {series: 'sendlater_oldest_group_lag_seconds{instance="a"}', values: 0+60x13 0x3}
      - {series: 'sendlater_oldest_group_lag_seconds{instance="b"}', values: 0+60x13 0x3}
    alert_rule_test:
      - {alertname: SendlaterGroupBehind, eval_time: 9m, exp_alerts: []}
      - alertname: SendlaterGroupBehind
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An encrypted scope's group has been joining or behind for ten minutes, so messages there wait.
              runbook: docs/runbooks.md#sendlatergroupbehind
      - {alertname: SendlaterGroupBehind, eval_time: 15m, exp_alerts: []}

  - name: a group that breaks fires for a day, and again while a message waits for it
    interval: 2m
    input_series:
      - {series: 'sendlater_groups{standing="broken", instance="a"}', values: 0x4 1x800}
      - {series: 'sendlater_groups{standing="removed", instance="a"}', values: 0+1x804}
      - {series: 'sendlater_group_waits{reason="group_broken", instance="a"}', values: 0x750 2x53}
      - {series: 'sendlater_group_waits{reason="group_not_joined", instance="a"}', values: 3x804}
    alert_rule_test:
      - {alertname: SendlaterGroupBroken, eval_time: 12m, exp_alerts: []}
      - alertname: SendlaterGroupBroken
        eval_time: 23h
        exp_alerts: &broken
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An encrypted scope's group cannot be followed, so nothing can be sent there.
              runbook: docs/runbooks.md#sendlatergroupbroken
      - {alertname: SendlaterGroupBroken, eval_time: 24h30m, exp_alerts: []}
      - {alertname: SendlaterGroupBroken, eval_time: 26h, exp_alerts: *broken}
