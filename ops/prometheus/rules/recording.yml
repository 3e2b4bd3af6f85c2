groups:
  # Every replica reads these from the same database, so a sum would multiply them.
  - name: sendlater-state
    rules:
      # Against the time of the scrape, so that the scrape interval adds nothing to the age.
      - record: sendlater:tick_age_seconds:min
        expr: min(timestamp(sendlater_last_tick_timestamp_seconds) - sendlater_last_tick_timestamp_seconds)
      - record: sendlater:backlog:max
        expr: max by (kind, state) (sendlater_backlog)
      - record: sendlater:holders:max
        expr: max by (state) (sendlater_holders)

  # The objective: 99% of sent messages are accepted within 2 s of their due time.
  # Reminders and notices are left out, since they wait on the holder's own channel.
  - name: sendlater-objective
    rules:
      - record: sendlater:late_sends:increase5m
        expr: |
          sum(increase(sendlater_lateness_seconds_count{kind="send"}[5m]))
          - sum(increase(sendlater_lateness_seconds_bucket{kind="send", le="2.0"}[5m]))
      - record: sendlater:late_sends:ratio5m
        expr: sendlater:late_sends:increase5m / sum(increase(sendlater_lateness_seconds_count{kind="send"}[5m]))
      - record: sendlater:late_sends:increase30m
        expr: |
          sum(increase(sendlater_lateness_seconds_count{kind="send"}[30m]))
          - sum(increase(sendlater_lateness_seconds_bucket{kind="send", le="2.0"}[30m]))
      - record: sendlater:late_sends:ratio30m
        expr: sendlater:late_sends:increase30m / sum(increase(sendlater_lateness_seconds_count{kind="send"}[30m]))
      - record: sendlater:late_sends:increase1h
        expr: |
          sum(increase(sendlater_lateness_seconds_count{kind="send"}[1h]))
          - sum(increase(sendlater_lateness_seconds_bucket{kind="send", le="2.0"}[1h]))
      - record: sendlater:late_sends:ratio1h
        expr: sendlater:late_sends:increase1h / sum(increase(sendlater_lateness_seconds_count{kind="send"}[1h]))
      - record: sendlater:late_sends:increase6h
        expr: |
          sum(increase(sendlater_lateness_seconds_count{kind="send"}[6h]))
          - sum(increase(sendlater_lateness_seconds_bucket{kind="send", le="2.0"}[6h]))
      - record: sendlater:late_sends:ratio6h
        expr: sendlater:late_sends:increase6h / sum(increase(sendlater_lateness_seconds_count{kind="send"}[6h]))

  # Notices are left out: one ends as failed whenever its holder has no channel.
  - name: sendlater-outcomes
    rules:
      - record: sendlater:failures:increase15m
        expr: sum(increase(sendlater_deliveries_total{kind!="notice", state=~"failed|expired"}[15m]))
      - record: sendlater:failures:ratio15m
        expr: |
          sendlater:failures:increase15m
          / sum(increase(sendlater_deliveries_total{kind!="notice", state!="cancelled"}[15m]))
