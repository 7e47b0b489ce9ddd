# The metrics port of each board, such as [192.168.1.20:9464]. Prometheus reloads this file.
- targets: []
