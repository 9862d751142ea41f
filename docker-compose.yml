# nginx, replicas and PostgreSQL. docs/deployment.md says how to make the secrets and how to scale.
name: firstsight

services:
  nginx:
    image: nginx:1.28-alpine
    user: nginx
    entrypoint: [nginx, -e, stderr, -g, "daemon off;"]
    volumes:
      - ./docker/nginx.conf:/etc/nginx/nginx.conf:ro
    ports:
      - ${LISTEN:-127.0.0.1:8000}:8080
    depends_on:
      replica:
        condition: service_healthy
    cap_drop: [ALL]
    restart: unless-stopped

  replica:
    build: .
    init: true
    environment:
      FIRSTSIGHT_ADMIN_KEY: ${FIRSTSIGHT_ADMIN_KEY:?set it in .env}
      FIRSTSIGHT_API_KEY: ${FIRSTSIGHT_API_KEY:-}
      FIRSTSIGHT_DATABASE: postgresql://firstsight@postgres/firstsight
      FIRSTSIGHT_DRAIN_SECONDS: 2
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    deploy:
      replicas: ${REPLICAS:-2}
      resources:
        limits:
          cpus: ${REPLICA_CPUS:-2}
    depends_on:
      postgres:
        condition: service_healthy
    cap_drop: [ALL]
    stop_grace_period: 70s
    restart: unless-stopped

  postgres:
    image: postgres:15-bookworm
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: firstsight
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - registry:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, firstsight]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  registry:
