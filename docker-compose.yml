# Each service in its own container. Put three secrets in the environment or in .env, and keep them:
#
#   for name in FIRELANE_SECRET_KEY FIRELANE_ADMIN_TOKEN POSTGRES_PASSWORD; do
#     echo "$name=$(openssl rand -hex 32)"
#   done >> .env
#   docker compose up --build --detach
#
# A variable that has no value here is passed on from the environment or .env when it is set there.
name: firelane

x-settings: &settings
  FIRELANE_KAFKA_BOOTSTRAP: kafka:9092
  FIRELANE_KAFKA_PREFIX:
  FIRELANE_REDIS_URL: redis://redis:6379/0
  FIRELANE_BLOB_URL: /var/lib/firelane/blobs
  FIRELANE_SECRET_KEY: ${FIRELANE_SECRET_KEY:?set it to 32 or more random characters}
  FIRELANE_OLD_SECRET_KEYS:
  FIRELANE_PUBLIC_URL: ${FIRELANE_PUBLIC_URL:-http://127.0.0.1:8700}
  FIRELANE_HOOKS_URL: ${FIRELANE_HOOKS_URL:-http://127.0.0.1:8701}
  FIRELANE_EGRESS_ALLOW:
  FIRELANE_SMTP_URL:
  FIRELANE_MAIL_FROM:
  FIRELANE_MAIL_DOMAIN:
  FIRELANE_SMTP_TRUSTED_RELAYS:
  FIRELANE_SMTP_PROXIES:
  FIRELANE_LOG_LEVEL:

# The two ingest services face strangers and need no database, so they are not given this.
x-database: &database
  FIRELANE_DATABASE_URL: postgresql://firelane@postgres:5432/firelane
  # Apart from the URL, it may hold any character.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a random password}

x-service: &service
  build: .
  environment:
    <<: [*settings, *database]
  volumes: [blobs:/var/lib/firelane/blobs]
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - >-
        import http.client as h; c = h.HTTPConnection('127.0.0.1:8700'); c.request('GET', '/readyz');
        raise SystemExit(c.getresponse().status != 200)
    interval: 10s
    timeout: 6s
    start_period: 60s
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-server: &server
  restart: unless-stopped
  stop_grace_period: 30s

services:
  migrate:
    build: .
    command: migrate
    environment:
      <<: [*settings, *database]
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

  api:
    <<: *service
    command: serve api --host 0.0.0.0 --port 8700
    environment:
      <<: [*settings, *database]
      FIRELANE_ADMIN_TOKEN: ${FIRELANE_ADMIN_TOKEN:?set it to a random token}
      FIRELANE_ADMIN_EMAIL:
    ports: ["127.0.0.1:8700:8700"]

  ingest-webhook:
    <<: *service
    command: serve ingest-webhook --host 0.0.0.0 --port 8700
    environment: *settings
    ports: ["127.0.0.1:8701:8700"]

  ingest-email:
    <<: *service
    command: serve ingest-email --host 0.0.0.0 --port 8700 --smtp-port 2525
    environment: *settings
    ports: ["127.0.0.1:2525:2525"]

  scheduler:
    <<: *service
    command: serve scheduler --host 0.0.0.0 --port 8700

  runner:
    <<: *service
    command: serve runner --host 0.0.0.0 --port 8700

  notifier:
    <<: *service
    command: serve notifier --host 0.0.0.0 --port 8700

  kafka:
    <<: *server
    image: apache/kafka:4.4.0
    # Once any property is set this way, the image uses none of its own default configuration.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9092"]
      interval: 30s
      timeout: 20s
      start_period: 120s

  postgres:
    <<: *server
    image: postgres:17
    environment:
      POSTGRES_USER: firelane
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a random password}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, which the server that sets up a new database does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, firelane]
      interval: 5s
      start_period: 60s

  redis:
    <<: *server
    image: redis:7
    volumes: [redis:/data]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  blobs:
  kafka:
  postgres:
  redis:
