groups:
  - name: lingraft
    rules:
      - alert: EpisodeStalled
        expr: changes(ray_lingraft_progress[15m]) == 0 and ray_lingraft_progress
        for: 15m
        annotations:
          summary: "{{ $labels.model }}: {{ $labels.task }} stands still. Are there spot nodes to be had?"

      - alert: VersionRefused
        expr: last_over_time(ray_lingraft_gate_passed[1h]) == 0
        annotations:
          summary: "The gate refused {{ $labels.model }}@{{ $labels.model_version }}; `lingraft status` says why."

      - alert: TranslationsFail
        expr: >-
          sum by (model) (rate(ray_lingraft_errors_total{status=~"429|503"}[5m]))
          / sum by (model) (rate(ray_lingraft_requests_total[5m])) > 0.01
        for: 5m
        annotations:
          summary: "Over 1% of the requests to {{ $labels.model }} fail or find the queue full."

      - alert: TranslationsAreSlow
        expr: >-
          histogram_quantile(0.95,
          sum by (model, le) (rate(ray_lingraft_latency_seconds_bucket[5m]))) > 5
        for: 10m
        annotations:
          summary: "One request in twenty to {{ $labels.model }} takes over 5 seconds; raise max_replicas."
