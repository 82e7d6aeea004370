# Miniflux, a feed reader, with PostgreSQL. `purser up` deploys it.
# Log in as `admin`, with the password that `purser secret show ADMIN_PASSWORD` prints.
name: "my-app"

x-purser:
  # domain: feeds.example.com
  secrets:
    ADMIN_PASSWORD: generate
    DB_PASSWORD: generate

services:
  my-app-web:
    image: miniflux/miniflux:2.2.13
    ports: ["8080:8080"]
    environment:
      BASE_URL: ${PURSER_URL:-http://localhost:8080}
      DATABASE_URL: postgres://miniflux:${DB_PASSWORD}@my-app-db/miniflux?sslmode=disable
      RUN_MIGRATIONS: "1"
      CREATE_ADMIN: "1"
      ADMIN_USERNAME: admin
      ADMIN_PASSWORD: ${ADMIN_PASSWORD}
    depends_on:
      my-app-db: {condition: service_healthy}

  # A wallet's apps on one provider can share a network, so a plain `db` could be another app's.
  my-app-db:
    image: postgres:17
    expose: [5432]
    environment:
      POSTGRES_USER: miniflux
      POSTGRES_PASSWORD: ${DB_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, which the server does not open until its first set-up is done.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=miniflux]
      interval: 5s
      start_period: 2m

volumes:
  database:
