global:
  scrape_interval: 10s
  evaluation_interval: 30s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: attrwalk
    authorization:
      credentials_file: /run/secrets/attrwalk_token
    static_configs:
      - targets: ["attrwalk:8000"]
