# A GraphQL API on Postgres. Put your own image in place of Hasura's, and keep the rest.
#
#   printf 'DB_PASSWORD=%s\nADMIN_SECRET=%s\n' "$(openssl rand -hex 16)" "$(openssl rand -hex 16)" > .env
#   purser up
name: api

x-purser:
  # The database needs a size with disk. `purser catalog` lists the sizes.
  size: ${SIZE:-docker-small}
  domain: ${API_DOMAIN:-}

services:
  api:
    image: hasura/graphql-engine:v2.46.0
    ports:
      - "8080:8080"
    environment:
      HASURA_GRAPHQL_DATABASE_URL: postgres://api:${DB_PASSWORD:?choose a password for the database}@api-db:5432/api
      HASURA_GRAPHQL_ADMIN_SECRET: ${ADMIN_SECRET:?choose the secret that guards the API}
      HASURA_GRAPHQL_ENABLE_CONSOLE: "true"
    depends_on:
      api-db:
        condition: service_healthy

  # All of a wallet's apps on a provider share one network, so a plain `db` could be another app's.
  api-db:
    # Pin the major version: the next one cannot read this data, and 18 keeps it in another VOLUME.
    image: postgres:17
    expose:
      - 5432
    environment:
      POSTGRES_DB: api
      POSTGRES_USER: api
      POSTGRES_PASSWORD: ${DB_PASSWORD:?choose a password for the database}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the server does not open until its first set-up is done.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=api]
      interval: 5s
      start_period: 1m

volumes:
  database:
