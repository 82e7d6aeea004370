# Ghost with MySQL. `purser up` deploys it.
# Open /ghost at its address at once: whoever finishes the set-up there becomes its owner.
name: "my-app"

x-purser:
  # domain: blog.example.com
  secrets:
    DB_PASSWORD: generate
    DB_ROOT_PASSWORD: generate

services:
  my-app-web:
    image: ghost:6
    # A provider lets no container switch its user.
    user: node
    ports: ["2368:2368"]
    environment:
      url: ${PURSER_URL:-http://localhost:2368}
      database__client: mysql
      database__connection__host: my-app-db
      database__connection__database: ghost
      database__connection__user: ghost
      database__connection__password: ${DB_PASSWORD}
      # Ghost would send a code by mail at each new login. Remove this once it has `mail__*` settings.
      security__staffDeviceVerification: "false"
    volumes: [content:/var/lib/ghost/content]
    depends_on:
      my-app-db: {condition: service_healthy}

  # A wallet's apps on one provider can share a network, so a plain `db` could be another app's.
  my-app-db:
    image: mysql:8.0
    # It then needs much less memory.
    command: [mysqld, --performance-schema=OFF]
    expose: [3306]
    environment:
      MYSQL_DATABASE: ghost
      MYSQL_USER: ghost
      MYSQL_PASSWORD: ${DB_PASSWORD}
      MYSQL_ROOT_PASSWORD: ${DB_ROOT_PASSWORD}
    volumes: [database:/var/lib/mysql]
    healthcheck:
      # Over TCP, which the server does not open until its first set-up is done.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 5s
      start_period: 3m

volumes:
  content:
  database:
