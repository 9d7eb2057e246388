# Trainyard on Postgres:
#
#     docker compose up -d
#     docker compose logs trainyard     # shows admin's password, once
#
# No password is set here: each is made at the first start. See docs/containers.md.
name: trainyard

services:
  postgres:
    image: postgres:15-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: trainyard
      POSTGRES_PASSWORD_FILE: /login/password
    entrypoint:
      - sh
      - -euc
      - |
        if [ ! -s /login/password ]; then
          od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >/login/password.new
          mv /login/password.new /login/password
        fi
        echo "*:*:*:trainyard:$$(cat /login/password)" >/login/pgpass
        chown 65532 /login/pgpass
        chmod 600 /login/pgpass
        exec docker-entrypoint.sh postgres
    healthcheck:
      # Over TCP, since the server that sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, trainyard]
      interval: 2s
      retries: 60
    shm_size: 256m
    networks: [database]
    volumes:
      - database:/var/lib/postgresql/data
      - login:/login

  trainyard:
    image: trainyard:local
    build:
      context: .
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    init: true
    # The pool "local" belongs to a host of this name.
    hostname: trainyard
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      TRAINYARD_DATABASE: postgres://trainyard@postgres/trainyard?sslmode=disable&passfile=/var/lib/trainyard/login/pgpass
      # These pass through from your shell or a .env file, if they are set there.
      TRAINYARD_ADMIN_PASSWORD:
      TRAINYARD_EXTERNAL_URL:
      TRAINYARD_RUNNER_URL:
      TRAINYARD_SIMULATE:
    ports:
      - ${TRAINYARD_PUBLISH:-127.0.0.1:8080}:8080
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    shm_size: 1g
    networks: [default, database]
    volumes:
      - data:/var/lib/trainyard
      # Inside the data folder, which jobs cannot read.
      - login:/var/lib/trainyard/login:ro

networks:
  database:
    internal: true

volumes:
  data:
  database:
  login:
