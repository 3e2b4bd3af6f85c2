apiVersion: 1
providers:
  - name: sendlater
    type: file
    options:
      path: /etc/grafana/dashboards
