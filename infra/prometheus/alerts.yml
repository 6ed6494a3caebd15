groups:
  - name: attrwalk
    rules:
      - alert: AttrwalkDown
        expr: up{job="attrwalk"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: The server does not answer. }
      - alert: AttrwalkWriterGone
        # A writer that fails again at each restart is gone only most of the time.
        expr: max_over_time(attrwalk_writer_gone_since_seconds[1m]) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The writer has been gone since {{ $value | humanizeTimestamp }}. Look at its log, and start it again."
      - alert: AttrwalkStalled
        expr: attrwalk_source_state{state="stalled"} == 1
        for: 2m
        labels: { severity: critical }
        annotations: { summary: Ingest is stalled. Look at the broker. }
      - alert: AttrwalkFallingBehind
        expr: attrwalk_lag_records > 100000 and deriv(attrwalk_lag_records[10m]) >= 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: The lag is high and does not fall. }
      - alert: AttrwalkDeadLetters
        expr: increase(attrwalk_dead_letters_total[10m]) > 0.01 * increase(attrwalk_events_total[10m])
        for: 5m
        labels: { severity: warning }
        annotations: { summary: Over 1% of the records are bad. The dashboard has the reasons. }
      - alert: AttrwalkWorseThanBaseline
        expr: attrwalk_accuracy{model="full",metric="ap"} < ignoring(model) attrwalk_accuracy{model="recency",metric="ap"} - 0.02
        for: 30m
        labels: { severity: warning }
        annotations: { summary: The model predicts worse than recency does. Try attrwalk refit. }
