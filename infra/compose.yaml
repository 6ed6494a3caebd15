# ATTRWALK_TOKEN=$(openssl rand -hex 16) docker compose -f infra/compose.yaml up
name: attrwalk

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    healthcheck: # it also makes the topic, which attrwalk needs in order to start
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists --topic events --partitions 3
      interval: 30s
      start_period: 60s

  prefect:
    build: &image { context: .., dockerfile: infra/Dockerfile } # so that client and server have one version
    entrypoint: [prefect, server, start, --host, 0.0.0.0]
    restart: unless-stopped
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/data"]
    environment:
      PREFECT_HOME: /data
      PREFECT_UI_STATIC_DIRECTORY: /data/ui
      PREFECT_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      DO_NOT_TRACK: 1
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:4200/api/health')"]
      start_period: 60s

  attrwalk:
    build: *image
    command: run kafka://kafka:19092/events --store /data/store --port 8000 --host 0.0.0.0 --allow-host attrwalk
    restart: unless-stopped
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["store:/data"]
    environment:
      ATTRWALK_TOKEN: ${ATTRWALK_TOKEN:?set it to a secret of at least 16 characters}
      PREFECT_API_URL: http://prefect:4200/api
    depends_on:
      kafka: { condition: service_healthy }
      prefect: { condition: service_healthy }
    stop_grace_period: 2m # for the last checkpoint

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    secrets: [attrwalk_token]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/attrwalk.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/attrwalk.yml:ro
      - ../dashboards:/etc/grafana/dashboards:ro
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${ATTRWALK_TOKEN}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"

secrets:
  attrwalk_token: { environment: ATTRWALK_TOKEN }

volumes: { kafka: {}, prefect: {}, store: {}, prometheus: {} }
