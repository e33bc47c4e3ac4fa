# For a Prometheus on the head node. Ray keeps the list of its nodes' metrics addresses up to date.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: ray
    authorization:
      credentials_file: /home/ubuntu/.ray/auth_token
    file_sd_configs:
      - files: [/tmp/ray/prom_metrics_service_discovery.json]
