# PostgreSQL. `purser up` deploys it, and `purser secret show POSTGRES_PASSWORD` prints its password.
# On Fred v0.13, your other apps on the same provider reach it at postgres://app:PASSWORD@my-app-db/app.
name: "my-app"

x-purser:
  secrets:
    POSTGRES_PASSWORD: generate

services:
  my-app-db:
    image: postgres:17
    expose: [5432]
    # These two lines open it to the internet, with no encryption. `purser status` then shows the port.
    # ports: ["5432:5432"]
    # x-purser: {public: true}
    environment:
      POSTGRES_USER: app
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [data:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, which the server does not open until its first set-up is done.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=app]
      interval: 5s
      start_period: 2m

volumes:
  data:
