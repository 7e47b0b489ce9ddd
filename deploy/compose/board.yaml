# The server on one board, with TLS and a token. docs/deployment.md gives the steps.
name: sparsewire

services:
  server:
    image: ${SPARSEWIRE_IMAGE:-sparsewire:riscv64}
    restart: unless-stopped
    ports:
      - "50051:50051"
      # Metrics have no authentication, so by default they are published only on loopback.
      - "${SPARSEWIRE_METRICS_ADDRESS:-127.0.0.1}:9464:9464"
    environment:
      SPARSEWIRE_METRICS_LISTEN: 0.0.0.0:9464
      SPARSEWIRE_TLS_CERT: /run/secrets/server.pem
      SPARSEWIRE_TLS_KEY: /run/secrets/server.key
      SPARSEWIRE_TOKEN_FILE: /run/secrets/token
      SPARSEWIRE_STATE_DIR: /var/lib/sparsewire
      SPARSEWIRE_LOG_FORMAT: json
    secrets: [server.pem, server.key, token]
    volumes:
      - state:/var/lib/sparsewire
    healthcheck:
      test: [CMD, /usr/bin/sparsewire-server, --check-health]
      interval: 10s
      timeout: 10s
      # Allows for tuning at the first start.
      start_period: 5m
    # The server takes its budget from this limit.
    mem_limit: ${SPARSEWIRE_CONTAINER_MEMORY:-3g}
    # Longer than the server's --drain-timeout.
    stop_grace_period: 30s
    read_only: true
    cap_drop: [ALL]
    # Docker's system-call filter allows perf_event_open only in a container with this capability.
    cap_add: [PERFMON]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local

volumes:
  state:

secrets:
  server.pem:
    file: /etc/sparsewire/server.pem
  server.key:
    file: /etc/sparsewire/server.key
  token:
    file: /etc/sparsewire/token
