# The site, its workers, PostgreSQL and Redis. docs/admin.md says how to start it.
name: rubricator

x-rubricator: &rubricator
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  environment:
    RUBRICATOR_DATABASE_URL: postgres://rubricator@postgres/rubricator
    RUBRICATOR_BROKER_URL: redis://redis/0
    # Apart from the URL, so that any character may be in it.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?put a long random one in a file named .env}
    RUBRICATOR_URL: ${RUBRICATOR_URL:-http://localhost:8000}
    RUBRICATOR_PROXY: ${RUBRICATOR_PROXY:-}
    RUBRICATOR_CORS_ORIGINS: ${RUBRICATOR_CORS_ORIGINS:-}
    RUBRICATOR_TIME_ZONE: ${RUBRICATOR_TIME_ZONE:-}
    RUBRICATOR_EMBEDDINGS: ${RUBRICATOR_EMBEDDINGS:-}
    RUBRICATOR_LOG_LEVEL: ${RUBRICATOR_LOG_LEVEL:-}

services:
  site:
    <<: *rubricator
    command: [serve, --host, 0.0.0.0, --workers, "0"]
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["site:/data", "models:/data/huggingface"]

  worker:
    <<: *rubricator
    command: [worker]
    volumes: ["models:/data/huggingface"]  # shared, so that a model is downloaded once
    healthcheck: {disable: true}  # the image's asks the site; /health/workers/ there tells of workers

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: rubricator
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that first sets the database up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rubricator]
      interval: 5s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]  # it carries only wake-up calls
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      retries: 20

volumes:
  site:
  models:
  postgres:
