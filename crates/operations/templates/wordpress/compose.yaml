# WordPress with MariaDB. `purser up` deploys it.
# Open its address at once: whoever finishes the set-up there becomes its administrator.
name: "my-app"

x-purser:
  # domain: www.example.com
  secrets:
    DB_PASSWORD: generate
    DB_ROOT_PASSWORD: generate

services:
  my-app-web:
    image: wordpress:6-apache
    ports: ["8080:80"]
    environment:
      WORDPRESS_DB_HOST: my-app-db
      WORDPRESS_DB_NAME: wordpress
      WORDPRESS_DB_USER: wordpress
      WORDPRESS_DB_PASSWORD: ${DB_PASSWORD}
    volumes: [site:/var/www/html]
    depends_on:
      my-app-db: {condition: service_healthy}

  # A wallet's apps on one provider can share a network, so a plain `db` could be another app's.
  my-app-db:
    image: mariadb:11.4
    expose: [3306]
    environment:
      MARIADB_DATABASE: wordpress
      MARIADB_USER: wordpress
      MARIADB_PASSWORD: ${DB_PASSWORD}
      # A random one would be printed in the log.
      MARIADB_ROOT_PASSWORD: ${DB_ROOT_PASSWORD}
    volumes: [database:/var/lib/mysql]
    healthcheck:
      test: [CMD, healthcheck.sh, --connect, --innodb_initialized]
      interval: 5s
      start_period: 3m

volumes:
  site:
  database:
