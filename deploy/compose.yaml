# Put POSTGRES_PASSWORD (letters and digits), SPOTWEB_SECRET_KEY, SPOTWEB_BASE_URL and SPOTWEB_EMAIL_URL in
# deploy/.env, then: docker compose --file deploy/compose.yaml up --build --detach
# Process guests end with their worker's container, so use libvirt hosts.
name: spotweb

x-spotweb: &spotweb
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    SPOTWEB_DATABASE_URL: postgres://spotweb:${POSTGRES_PASSWORD:?}@postgres/spotweb
    SPOTWEB_BROKER_URL: redis://redis/0
    SPOTWEB_SECRET_KEY: ${SPOTWEB_SECRET_KEY:?make one with openssl rand -hex 32}
    SPOTWEB_BASE_URL: ${SPOTWEB_BASE_URL:?}
    SPOTWEB_EMAIL_URL: ${SPOTWEB_EMAIL_URL:-}
    SPOTWEB_EMAIL_FROM: ${SPOTWEB_EMAIL_FROM:-}
    SPOTWEB_WEBHOOK_ALLOWED_NETWORKS: ${SPOTWEB_WEBHOOK_ALLOWED_NETWORKS:-}
    SPOTWEB_PROXY_COUNT: ${SPOTWEB_PROXY_COUNT:-}
    SPOTWEB_CURRENCY: ${SPOTWEB_CURRENCY:-}
  volumes: ["data:/var/lib/spotweb"]
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_started }

services:
  migrate:
    <<: *spotweb
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *spotweb
    command: [web, --host, 0.0.0.0, --workers, "2"]
    ports: ["127.0.0.1:8000:8000"] # for a TLS proxy on this machine
    ulimits:
      nofile: 65536
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/livez')"]
      interval: 10s
      timeout: 5s

  clock:
    <<: *spotweb
    command: [clock]
    deploy: { replicas: 2 }

  worker:
    <<: *spotweb
    command: [worker]
    deploy: { replicas: 2 }

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: spotweb
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256m
    restart: unless-stopped
    healthcheck:
      # Over TCP: while it sets itself up, it answers on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, spotweb]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    command: [redis-server, --save, ""] # it holds nothing that the database does not
    restart: unless-stopped

volumes:
  data:
  postgres:
