# A sendlater fleet on one machine; see docs/fleet.md.
# `make fleet` reads this file too, and runs the same commands as plain processes.

x-sendlater: &sendlater
  build:
    context: .
    dockerfile: ops/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-settings: &settings
  SENDLATER_DATABASE_URL: postgresql://sendlater:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/sendlater
  SENDLATER_BROKER_URL: redis://redis:6379/0
  SENDLATER_MASTER_KEY: ${SENDLATER_MASTER_KEY:?make one with 'sendlater keys generate' and set it in .env}
  SENDLATER_METRICS_ADDR: 0.0.0.0:9464
  SENDLATER_ALLOW_HTTP: ${SENDLATER_ALLOW_HTTP:-false}
  SENDLATER_ALLOW_PRIVATE: ${SENDLATER_ALLOW_PRIVATE:-false}

x-checked: &checked
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 30s

services:
  postgres:
    image: postgres:15-alpine
    restart: unless-stopped
    # Room for eight replicas of two processes.
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: sendlater
      POSTGRES_DB: sendlater
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checked
      # Over TCP: on a first start, a temporary server answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sendlater]

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    # It carries only ticks, so nothing is saved.
    command: [redis-server, --save, "", --appendonly, "no"]
    healthcheck:
      <<: *checked
      test: [CMD, redis-cli, ping]

  migrate:
    <<: *sendlater
    command: [sendlater, migrate]
    environment: *settings
    depends_on:
      postgres: {condition: service_healthy}

  beat:
    <<: *sendlater
    restart: unless-stopped
    command: [sendlater, beat, --health-addr, "127.0.0.1:9465"]
    # It needs neither the database nor the master key.
    environment:
      SENDLATER_BROKER_URL: redis://redis:6379/0
    depends_on:
      redis: {condition: service_healthy}
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:9465/healthz', timeout=4)"]

  # No published port and no container name, so that `--scale worker=N` works.
  worker:
    <<: *sendlater
    restart: unless-stopped
    command: [sendlater, worker, --concurrency, "${WORKER_PROCESSES:-2}"]
    environment: *settings
    # A worker takes up to 10 s to finish or release its work.
    stop_grace_period: 15s
    depends_on:
      migrate: {condition: service_completed_successfully}
      redis: {condition: service_healthy}
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:9464/healthz', timeout=4)"]

  # The HTTP API and the console. It runs only with `--profile web`, and in the demo.
  web:
    <<: *sendlater
    profiles: [web, demo]
    restart: unless-stopped
    command: [sendlater, serve]
    environment:
      <<: *settings
      SENDLATER_HTTP_ADDR: 0.0.0.0:8480
    ports: ["127.0.0.1:${HTTP_PORT:-8480}:8480"]
    depends_on:
      migrate: {condition: service_completed_successfully}
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8480/healthz', timeout=4)"]

  prometheus:
    image: prom/prometheus:v2.53.4
    restart: unless-stopped
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./ops/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:11.6.0
    restart: unless-stopped
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
    volumes:
      - ./ops/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./ops/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_started}
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

  sandbox:
    <<: *sendlater
    profiles: [demo]
    command:
      - sendlater
      - sandbox
      - --host=0.0.0.0
      - --port=8800
      - --public-url=http://sandbox:8800
      - --out=/bundles
      - --holder=alice
      - --holder=bob
      - --traffic=120
    volumes: ["bundles:/bundles"]
    healthcheck:
      <<: *checked
      # The last bundle is written once the Station is listening.
      test: [CMD, test, -f, /bundles/bob.bundle.json]

  add-holders:
    <<: *sendlater
    profiles: [demo]
    command: [sh, -ec, 'for bundle in /bundles/*.bundle.json; do sendlater holder add "$$bundle"; done']
    environment: *settings
    volumes: ["bundles:/bundles:ro"]
    depends_on:
      migrate: {condition: service_completed_successfully}
      sandbox: {condition: service_healthy}

volumes:
  postgres:
  prometheus:
  grafana:
  bundles:
