# One server on SQLite:   docker compose up
# Two on PostgreSQL:      POSTGRES_PASSWORD=... FACESPACE_ADMIN_KEY=... \
#                         docker compose --profile replicas up replica

x-server: &server
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s

services:
  facespace:
    <<: *server
    environment:
      # In clear, because the port is published on the host's loopback alone.
      FACESPACE_BEHIND_PROXY: "true"
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["data:/data"]

  replica:
    <<: *server
    profiles: [replicas]
    deploy:
      replicas: 2
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      FACESPACE_ADMIN_KEY: ${FACESPACE_ADMIN_KEY:-}
      FACESPACE_BEHIND_PROXY: "true"
      FACESPACE_DATABASE: postgresql://facespace@postgres/facespace
      PGPASSWORD: ${POSTGRES_PASSWORD:-}
    ports: ["127.0.0.1:50061-50062:50051"]

  postgres:
    image: postgres:17
    profiles: [replicas]
    restart: unless-stopped
    environment:
      POSTGRES_USER: facespace
      # There is no default: the image refuses to start with an empty password.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, facespace]
      interval: 5s
    volumes: ["postgres:/var/lib/postgresql/data"]

volumes:
  data:
  postgres:
