rule_files: [../rules/recording.yml, ../rules/alerts.yml]
evaluation_interval: 1m
tests:
  - name: only the Station that stays down is named, and only once
    interval: 1m
    input_series:
      - {series: 'sendlater_station_up{station="https://north.example", instance="a"}', values: 1 0x4 1x2}
      - {series: 'sendlater_station_up{station="https://north.example", instance="b"}', values: 1 0x4 1x2}
      - {series: 'sendlater_station_up{station="https://south.example", instance="a"}', values: 1 1 1 0 0 1x3}
    alert_rule_test:
      - {alertname: SendlaterStationDown, eval_time: 2m, exp_alerts: []}
      - alertname: SendlaterStationDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, station: "https://north.example"}
            exp_annotations:
              summary: The Station https://north.example does not answer.
              runbook: docs/runbooks.md#sendlaterstationdown
      - {alertname: SendlaterStationDown, eval_time: 7m, exp_alerts: []}

  - name: a Station is named for its backlog, but not once the whole fleet has stopped
    interval: 1m
    input_series:
      - {series: 'sendlater_station_oldest_due_age_seconds{station="https://north.example"}', values: 0+60x9}
      - {series: 'sendlater_station_oldest_due_age_seconds{station="https://south.example"}', values: 1x9}
      - {series: sendlater_last_tick_timestamp_seconds, values: 0+60x5 300x3}
    alert_rule_test:
      - {alertname: SendlaterStationBehind, eval_time: 2m, exp_alerts: []}
      - alertname: SendlaterStationBehind
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, station: "https://north.example"}
            exp_annotations:
              summary: Messages or pins for https://north.example are past their due time.
              runbook: docs/runbooks.md#sendlaterstationbehind
      - {alertname: SendlaterStationBehind, eval_time: 8m, exp_alerts: []}

  - name: a coming peak fires if it will be over a minute late, until it is cured
    interval: 1m
    input_series:
      - {series: 'sendlater_station_forecast_lateness_seconds{station="https://north.example"}', values: 0 244x18 0x3}
      - {series: 'sendlater_station_forecast_lateness_seconds{station="https://south.example"}', values: 45x23}
    alert_rule_test:
      - {alertname: SendlaterPeakAhead, eval_time: 14m, exp_alerts: []}
      - alertname: SendlaterPeakAhead
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, station: "https://north.example"}
            exp_annotations:
              summary: The rate limit of https://north.example will make a coming peak 4m 4s late.
              runbook: docs/runbooks.md#sendlaterpeakahead
      - {alertname: SendlaterPeakAhead, eval_time: 22m, exp_alerts: []}
