global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules/*.yml

scrape_configs:
  - job_name: sendlater
    # Compose's DNS answers with one address for each replica.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
        refresh_interval: 15s
  - job_name: sendlater-web
    dns_sd_configs:
      - names: [web]
        type: A
        port: 8480
        refresh_interval: 15s
