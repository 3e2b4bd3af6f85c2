rule_files: [../rules/recording.yml, ../rules/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a pause that is forgotten fires once, until it is ended
    interval: 1m
    input_series:
      - {series: 'sendlater_paused{scope="fleet", instance="a"}', values: 0 1x33 0x3}
      - {series: 'sendlater_paused{scope="fleet", instance="b"}', values: 0 1x33 0x3}
      - {series: 'sendlater_paused{scope="station", instance="a"}', values: 0 2x20 0x16}
    alert_rule_test:
      - {alertname: SendlaterLeftPaused, eval_time: 29m, exp_alerts: []}
      - alertname: SendlaterLeftPaused
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: critical, scope: fleet}
            exp_annotations:
              summary: The fleet or a Station has been paused for half an hour, so messages and pins wait.
              runbook: docs/runbooks.md#sendlaterleftpaused
      - {alertname: SendlaterLeftPaused, eval_time: 36m, exp_alerts: []}
