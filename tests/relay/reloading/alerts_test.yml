# For `promtool test rules`, which .ci/live/prometheus runs.
rule_files: [../../../deploy/alerts.yml]

tests:
  - name: a healthy relay raises no alert
    interval: 1m
    input_series:
      - { series: 'up{job="beacon-relay"}', values: 1x800 }
      - { series: beacon_relay_store_up, values: 1x800 }
      - { series: 'beacon_relay_oldest_pending_age_seconds{channel="a"}', values: 30x800 }
      - { series: 'beacon_relay_channel_healthy{channel="a"}', values: 1x795 0x4 }
      - { series: 'beacon_relay_channel_paused{channel="a"}', values: 0x800 }
      - { series: 'beacon_relay_backlog{channel="a",state="pending"}', values: 3x800 }
      - { series: 'beacon_relay_backlog{channel="a",state="held"}', values: 0x795 1x4 }
      - { series: 'beacon_relay_backlog{channel="a",state="failed"}', values: 0x800 }
      - { series: beacon_relay_escalations_total, values: 7x800 }
      - { series: 'beacon_relay_intake_total{outcome="accepted"}', values: 0+100x800 }
      - { series: 'beacon_relay_intake_total{outcome="invalid"}', values: 0x795 1x4 }
      - { series: beacon_relay_config_last_reload_successful, values: 1x800 }
      - { series: beacon_relay_config_needs_restart, values: 0x800 }
      - { series: 'process_open_fds{job="beacon-relay"}', values: 20x800 }
      - { series: 'process_max_fds{job="beacon-relay"}', values: 1000x800 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 800m, exp_samples: [] }

  - name: each fault raises its alert, and a paused channel is not called late or failing
    interval: 1m
    input_series:
      - { series: 'up{job="beacon-relay"}', values: 0x800 }
      - { series: beacon_relay_store_up, values: 0x800 }
      - { series: 'beacon_relay_oldest_pending_age_seconds{channel="a"}', values: 660x800 }
      - { series: 'beacon_relay_oldest_pending_age_seconds{channel="paused"}', values: 660x800 }
      - { series: 'beacon_relay_channel_healthy{channel="a"}', values: 0x800 }
      - { series: 'beacon_relay_channel_healthy{channel="paused"}', values: 0x800 }
      - { series: 'beacon_relay_channel_paused{channel="a"}', values: 0x800 }
      - { series: 'beacon_relay_channel_paused{channel="paused"}', values: 1x800 }
      - { series: 'beacon_relay_backlog{channel="a",state="held"}', values: 1x800 }
      - { series: 'beacon_relay_backlog{channel="a",state="failed"}', values: 1x800 }
      - { series: beacon_relay_escalations_total, values: 7x795 8x4 }
      - { series: 'beacon_relay_intake_total{outcome="rate_limited"}', values: 0+5x800 }
      - { series: beacon_relay_config_last_reload_successful, values: 0x800 }
      - { series: beacon_relay_config_needs_restart, values: 1x800 }
      - { series: 'process_open_fds{job="beacon-relay"}', values: 900x800 }
      - { series: 'process_max_fds{job="beacon-relay"}', values: 1000x800 }
    promql_expr_test:
      - expr: count by (alertname, channel) (ALERTS{alertstate="firing"})
        eval_time: 800m
        exp_samples:
          - { labels: '{alertname="BeaconRelayDown"}', value: 1 }
          - { labels: '{alertname="BeaconRelayStoreDown"}', value: 1 }
          - { labels: '{alertname="BeaconRelayDeliveryLate",channel="a"}', value: 1 }
          - { labels: '{alertname="BeaconRelayChannelFailing",channel="a"}', value: 1 }
          - { labels: '{alertname="BeaconRelayDeliveryRefused",channel="a"}', value: 1 }
          - { labels: '{alertname="BeaconRelayReviewWaiting",channel="a"}', value: 1 }
          - { labels: '{alertname="BeaconRelayStillPaused",channel="paused"}', value: 1 }
          - { labels: '{alertname="BeaconRelayEscalated"}', value: 1 }
          - { labels: '{alertname="BeaconRelayIntakeRefused"}', value: 1 }
          - { labels: '{alertname="BeaconRelayReloadRefused"}', value: 1 }
          - { labels: '{alertname="BeaconRelayNeedsRestart"}', value: 1 }
          - { labels: '{alertname="BeaconRelayDescriptorsLow"}', value: 1 }
    alert_rule_test:
      - alertname: BeaconRelayDeliveryLate
        eval_time: 1m
        exp_alerts:
          - exp_labels: { channel: a, severity: critical }
            exp_annotations: { summary: A delivery to a has waited 11m 0s. }

  - name: a job that is missing altogether counts as down
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="BeaconRelayDown"}', value: 1 }
