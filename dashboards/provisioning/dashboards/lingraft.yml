apiVersion: 1
providers:
  - name: lingraft
    folder: Lingraft
    type: file
    options:
      path: $LINGRAFT_DASHBOARDS/grafana
