# promtool test rules infra/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: each alert fires on the instance that has its cause, and not on a healthy one
    interval: 1m
    input_series:
      - { series: 'up{job="attrwalk",instance="ill"}', values: 1x30 0x30 }
      - { series: 'up{job="attrwalk",instance="well"}', values: 1x58 0 1 }
      - { series: 'attrwalk_source_state{state="stalled",instance="ill"}', values: 0x30 1x30 }
      - { series: 'attrwalk_source_state{state="stalled",instance="well"}', values: 0x60 }
      - { series: 'attrwalk_writer_gone_since_seconds{instance="ill"}', values: 0x30 1800x30 }
      - { series: 'attrwalk_writer_gone_since_seconds{instance="well"}', values: 0x57 3480 0x2 }
      - { series: 'attrwalk_lag_records{instance="ill"}', values: 0+9000x60 }
      - { series: 'attrwalk_lag_records{instance="well"}', values: 900000-9000x60 }
      - { series: 'attrwalk_events_total{instance="ill"}', values: 0+1000x60 }
      - { series: 'attrwalk_events_total{instance="well"}', values: 0+1000x60 }
      - { series: 'attrwalk_dead_letters_total{instance="ill"}', values: 0+50x60 }
      - { series: 'attrwalk_dead_letters_total{instance="well"}', values: 0+1x60 }
      - { series: 'attrwalk_accuracy{model="full",metric="ap",instance="ill"}', values: 0.9x10 0.7x50 }
      - { series: 'attrwalk_accuracy{model="full",metric="ap",instance="well"}', values: 0.79x60 }
      - { series: 'attrwalk_accuracy{model="recency",metric="ap",instance="ill"}', values: 0.8x60 }
      - { series: 'attrwalk_accuracy{model="recency",metric="ap",instance="well"}', values: 0.8x60 }
    alert_rule_test:
      - alertname: AttrwalkWriterGone
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: critical, instance: ill }
            exp_annotations:
              summary: The writer has been gone since 1970-01-01 00:30:00 +0000 UTC. Look at its log, and start it again.
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 59m
        exp_samples:
          - { labels: '{alertname="AttrwalkDown",instance="ill"}', value: 1 }
          - { labels: '{alertname="AttrwalkWriterGone",instance="ill"}', value: 1 }
          - { labels: '{alertname="AttrwalkStalled",instance="ill"}', value: 1 }
          - { labels: '{alertname="AttrwalkFallingBehind",instance="ill"}', value: 1 }
          - { labels: '{alertname="AttrwalkDeadLetters",instance="ill"}', value: 1 }
          - { labels: '{alertname="AttrwalkWorseThanBaseline",instance="ill"}', value: 1 }
      - expr: ALERTS{alertstate="firing"}
        eval_time: 4m
        exp_samples: []
