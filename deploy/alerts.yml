# Example alert rules for Prometheus. They expect the scrape job to be named beacon-relay.
# docs/monitoring.md explains the metrics.
groups:
  - name: beacon-relay
    rules:
      - alert: BeaconRelayDown
        expr: up{job="beacon-relay"} == 0 or absent(up{job="beacon-relay"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The relay does not answer, or refuses the scraper's token.

      - alert: BeaconRelayStoreDown
        expr: beacon_relay_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The store is failing, so no beacon is accepted. The log says why.

      # A window lasts 30 minutes, so a post that is 10 minutes late costs a third of it.
      - alert: BeaconRelayDeliveryLate
        expr: >-
          beacon_relay_oldest_pending_age_seconds > 600
          unless beacon_relay_channel_paused == 1
        labels: { severity: critical }
        annotations:
          summary: A delivery to {{ $labels.channel }} has waited {{ $value | humanizeDuration }}.

      - alert: BeaconRelayChannelFailing
        expr: beacon_relay_channel_healthy == 0 unless beacon_relay_channel_paused == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.channel }} keeps failing. `beacon-relay status` has the error."

      - alert: BeaconRelayDeliveryRefused
        expr: beacon_relay_backlog{state="failed"} > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.channel }} refused {{ $value }} of the posts. Mend the cause, then `retry`."

      - alert: BeaconRelayReviewWaiting
        expr: beacon_relay_backlog{state="held"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Posts for {{ $labels.channel }} wait for review. `beacon-relay list --held` shows them.

      - alert: BeaconRelayStillPaused
        expr: beacon_relay_channel_paused == 1
        for: 12h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.channel }} has been paused for 12 hours."

      - alert: BeaconRelayEscalated
        expr: increase(beacon_relay_escalations_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: A beacon escalated. `beacon-relay list --state escalated` shows it.

      - alert: BeaconRelayIntakeRefused
        expr: increase(beacon_relay_intake_total{outcome!~"accepted|duplicate"}[10m]) > 10
        labels: { severity: warning }
        annotations:
          summary: Agents' records are being turned away as {{ $labels.outcome }}.

      - alert: BeaconRelayReloadRefused
        expr: beacon_relay_config_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The old configuration is still in force. `beacon-relay status` says why.

      - alert: BeaconRelayNeedsRestart
        expr: beacon_relay_config_needs_restart == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The configuration has a change that only a restart applies.

      - alert: BeaconRelayDescriptorsLow
        expr: process_open_fds{job="beacon-relay"} / process_max_fds > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The relay uses {{ $value | humanizePercentage }} of its file descriptors.
