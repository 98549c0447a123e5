# One server on SQLite:   docker compose up
# Two on PostgreSQL:      POSTGRES_PASSWORD=... FACESPACE_ADMIN_KEY=... \
#                         docker compose --profile replicas up replica

x-server: &server
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s

x-replica: &replica
  <<: *server
  profiles: [replicas]
  environment:
    FACESPACE_ADMIN_KEY: ${FACESPACE_ADMIN_KEY:-}
    FACESPACE_BEHIND_PROXY: "true"
    FACESPACE_DATABASE: postgresql://facespace@postgres/facespace
    PGPASSWORD: ${POSTGRES_PASSWORD:-}

services:
  facespace:
    <<: *server
    environment:
      # In clear, because the ports are published on the host's loopback alone.
      FACESPACE_BEHIND_PROXY: "true"
      FACESPACE_HTTP_PORT: "8000"
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8000:8000"]
    volumes: ["data:/data"]

  # Two services with a port each. One service with a range of ports can fail at its first start,
  # when Compose gives both containers the same port.
  replica:
    <<: *replica
    ports: ["127.0.0.1:50061:50051"]
    depends_on:
      postgres:
        condition: service_healthy
      # So that `up replica` starts both.
      replica-2:
        condition: service_started

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:50062:50051"]
    depends_on:
      postgres:
        condition: service_healthy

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
