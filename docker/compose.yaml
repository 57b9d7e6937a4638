# One server, PostgreSQL and two workers. See docs/docker.md.
name: swot

x-swot: &swot
  build:
    context: ..
    dockerfile: docker/Dockerfile
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    database:
      condition: service_healthy

x-store: &store
  SWOT_DATABASE_URL: postgresql://swot@database/swot
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}

services:
  server:
    <<: *swot
    command: [serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    environment:
      <<: *store
      SWOT_API_KEYS: ${SWOT_API_KEYS:?set SWOT_API_KEYS}
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *swot
    command: [worker]
    environment: *store
    healthcheck:
      disable: true # a worker has no port; the server's /healthz counts the live ones
    deploy:
      replicas: 2

  database:
    image: docker.io/library/postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: swot
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, swot]
      interval: 2s
      retries: 30

volumes:
  database:
