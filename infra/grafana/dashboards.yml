apiVersion: 1
providers:
  - { name: attrwalk, type: file, options: { path: /etc/grafana/dashboards } }
