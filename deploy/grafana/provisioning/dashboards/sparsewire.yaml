apiVersion: 1
providers:
  - name: sparsewire
    type: file
    options:
      path: /etc/grafana/dashboards
