# Put POSTGRES_PASSWORD and PRICETRAIL_TOKEN in .env, then: docker compose up --detach
# For runs on Celery workers, also set REDIS_PASSWORD and CELERY_BROKER_URL there, then:
#   docker compose --profile celery up --detach --scale worker=3
# docs/user/operations.md has the rest.
name: pricetrail

x-pricetrail: &pricetrail
  build: .
  env_file: .env
  environment:
    DATABASE_URL: postgresql://pricetrail:${POSTGRES_PASSWORD:?Set it in .env}@postgres:5432/pricetrail
    PRICETRAIL_HOME: /data
    PRICETRAIL_BACKUP_DIR: /backups
    PRICETRAIL_TOKEN: ${PRICETRAIL_TOKEN:?Set it in .env}
    PRICETRAIL_DAGSTER_URL: http://webserver:3000
    PRICETRAIL_DAGSTER_PUBLIC_URL: http://127.0.0.1:3000
  volumes:
    - home:/data
    - backups:/backups
    # Sheet files, SHEETS_CONFIG and Google's key file, named as /inputs/... in .env.
    - ./inputs:/inputs:ro
  depends_on:
    postgres:
      condition: service_healthy
  cap_drop: [ALL]
  security_opt:
    - no-new-privileges=true
    # Lets Chromium make the user namespace that its sandbox needs.
    - seccomp=./seccomp.json
  init: true
  restart: unless-stopped
  stop_grace_period: 30s

x-timing: &timing
  interval: 30s
  timeout: 20s
  start_period: 90s
  retries: 3

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: pricetrail
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the image's first, set-up server does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, pricetrail]
      interval: 5s
      retries: 12
    shm_size: 256mb
    restart: unless-stopped
    stop_grace_period: 60s

  webserver:
    <<: *pricetrail
    command: [pricetrail, serve, webserver, --host, 0.0.0.0, --port, "3000"]
    ports:
      - 127.0.0.1:3000:3000
    healthcheck:
      <<: *timing
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:3000/server_info")

  daemon:
    <<: *pricetrail
    command: [pricetrail, serve, daemon]
    healthcheck:
      <<: *timing
      test: [CMD, pricetrail, serve, daemon, --check]

  dashboard:
    <<: *pricetrail
    command: [pricetrail, serve, dashboard, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      <<: *timing
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8000/healthz")

  redis:
    profiles: [celery]
    image: redis:7
    environment:
      # Never empty, and yet not asked of those who run no Redis.
      REDISCLI_AUTH: &redis-password "${REDIS_PASSWORD:-${POSTGRES_PASSWORD}}"
    command:
      [redis-server, --bind, 0.0.0.0, --port, "6379", --save, "", --requirepass, *redis-password]
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s
      retries: 12
    restart: unless-stopped

  worker:
    <<: *pricetrail
    profiles: [celery]
    command: [pricetrail, serve, worker, --concurrency, "8"]
    # Workers share no home: all that they know in common is in Postgres.
    volumes:
      - backups:/backups
      - ./inputs:/inputs:ro
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_healthy
    healthcheck:
      <<: *timing
      test: [CMD, pricetrail, serve, worker, --check]

volumes:
  backups:
  home:
  postgres:
