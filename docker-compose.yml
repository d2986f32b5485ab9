# Hearth on one machine with an NVIDIA card. Settings go in .env: see docs/operate/compose.md.
name: hearth

x-confined: &confined
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}  # which rotates
  ulimits: {nofile: 65536}  # Docker's can be 1,024, and each open tab takes two of nginx's

x-checks: &checks
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 2m

x-build: &build
  context: .
  target: app
  args: [PIP_EXTRA_INDEX_URL]

x-origin: &origin
  HEARTH_ORIGIN: https://${HEARTH_HOSTNAME:-localhost}:${HEARTH_HTTPS_PORT:-443}

x-models: &models
  HEARTH_MODEL: ${HEARTH_MODEL:-}
  HEARTH_ENGINE_KEY_FILE: /hearth/secrets/engine_key
  HEARTH_ENGINE_ADMIN_KEY_FILE: /hearth/secrets/engine_admin_key
  HEARTH_CACHE: /hearth/cache
  HF_HOME: /hearth/models
  TRITON_CACHE_DIR: /hearth/cache/triton

x-hearth: &hearth
  <<: *confined
  build: *build
  user: "1000:1000"
  env_file: [{path: .env, required: false}]

x-app: &app
  <<: *hearth
  environment:
    <<: [*origin, *models]
    HEARTH_DATA: /hearth/data
    HEARTH_DATABASE_URL_FILE: /hearth/secrets/database_url
    HEARTH_REDIS_URL_FILE: /hearth/secrets/redis_url
    HEARTH_QDRANT_URL: http://qdrant:6333
    HEARTH_QDRANT_KEY_FILE: /hearth/secrets/qdrant_key
    HEARTH_ENGINE_URL: http://engine:8001
  volumes:
    - data:/hearth/data
    - models:/hearth/models
    - cache:/hearth/cache
    - secrets:/hearth/secrets:ro
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-after-setup: &after-setup
  depends_on:
    setup: {condition: service_completed_successfully}

x-pulse: &pulse
  <<: *checks
  test: find /tmp/pulse -mmin -1 | grep -q .

services:
  setup:
    <<: *hearth
    restart: "no"
    command: >-
      hearth service setup --secrets /hearth/secrets --tls /hearth/tls --own-tls /hearth/own-tls
      --postgres postgres:5432 --redis redis:6379
    environment: *origin
    volumes:
      - secrets:/hearth/secrets
      - tls:/hearth/tls
      - ./deploy/tls:/hearth/own-tls:ro

  migrate:
    <<: *app
    restart: "no"
    command: hearth service migrate
    depends_on:
      postgres: {condition: service_healthy}

  nginx:
    <<: [*confined, *after-setup]
    image: nginx:1.28.0-bookworm
    user: "101:101"
    command: nginx -e stderr -c /hearth/nginx.conf
    environment: *origin  # unread, but a new name then restarts it with the new certificate
    ports: ["${HEARTH_HTTPS_PORT:-443}:8443"]
    volumes:
      - ./deploy/nginx.conf:/hearth/nginx.conf:ro
      - tls:/hearth/tls:ro
    healthcheck:
      <<: *checks
      test: curl --fail --silent --insecure https://127.0.0.1:8443/nginx-health

  web:
    <<: *app
    command: hearth service web --host 0.0.0.0 --port 8000
    deploy: {replicas: 2}
    healthcheck:
      <<: *checks
      test: curl --fail --silent http://127.0.0.1:8000/health
      start_period: 6h  # a chat works only once the engine has its model

  worker:
    <<: *app
    command: hearth service worker --pulse /tmp/pulse
    healthcheck: *pulse

  beat:
    <<: *app
    command: hearth service beat --pulse /tmp/pulse
    healthcheck: *pulse

  engine:
    <<: [*after-setup, *hearth]
    build: {<<: *build, target: engine}
    command: hearth service engine --host 0.0.0.0 --port 8001
    environment: *models
    volumes:
      - models:/hearth/models
      - cache:/hearth/cache
      - secrets:/hearth/secrets:ro
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
    healthcheck:
      <<: *checks
      test: curl --fail --silent http://127.0.0.1:8001/health
      start_period: 6h  # the first start downloads and packs a model of up to 72 GB

  postgres:
    <<: [*confined, *after-setup]
    image: postgres:17.6-bookworm
    user: postgres
    command: postgres -c max_connections=300
    shm_size: 256m
    environment:
      POSTGRES_USER: hearth
      POSTGRES_PASSWORD_FILE: /hearth/secrets/postgres_password
    volumes:
      - postgres:/var/lib/postgresql/data
      - secrets:/hearth/secrets:ro
    healthcheck:
      <<: *checks
      # Over TCP, where the server that only creates the database does not answer.
      test: pg_isready --host 127.0.0.1 --port 5432 --username hearth

  # It has no volume, since every job and reply is in PostgreSQL first.
  redis:
    <<: [*confined, *after-setup]
    image: redis:7.2.11-bookworm
    user: redis
    command: redis-server /hearth/secrets/redis.conf --bind 0.0.0.0 --port 6379 --save ""
    volumes:
      - secrets:/hearth/secrets:ro
    healthcheck:
      <<: *checks
      test: >-
        REDISCLI_AUTH=$$(cat /hearth/secrets/redis_password)
        redis-cli -h 127.0.0.1 -p 6379 ping | grep -q PONG

  qdrant:
    <<: [*confined, *after-setup]
    image: qdrant/qdrant:v1.21.0-unprivileged
    user: "1000:1000"
    command:
      - bash
      - -c
      - QDRANT__SERVICE__API_KEY=$$(cat /hearth/secrets/qdrant_key) exec ./entrypoint.sh
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes:
      - qdrant:/qdrant/storage
      - secrets:/hearth/secrets:ro
    healthcheck:
      <<: *checks
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/6333"]  # the image has no curl

volumes:
  cache:
  data:
  models:
  postgres:
  qdrant:
  secrets:
  tls:
