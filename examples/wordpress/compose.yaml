# WordPress with MySQL.
#
#   echo "DB_PASSWORD=$(openssl rand -hex 16)" > .env
#   purser up
#
# Open the address at once: whoever gets there first sets the administrator's password.
name: blog

x-purser:
  # Both services keep data, so this must be a size with disk. `purser catalog` lists the sizes.
  size: ${SIZE:-docker-small}
  domain: ${BLOG_DOMAIN:-}

services:
  blog:
    image: wordpress:6.8-apache
    ports:
      - "8080:80"
    environment:
      WORDPRESS_DB_HOST: blog-db
      WORDPRESS_DB_NAME: wordpress
      WORDPRESS_DB_USER: wordpress
      WORDPRESS_DB_PASSWORD: ${DB_PASSWORD:?choose a password for the database}
    volumes:
      - site:/var/www/html
    depends_on:
      blog-db:
        condition: service_healthy

  # All of a wallet's apps on a provider share one network, so a plain `db` could be another app's.
  blog-db:
    image: mysql:8.4
    expose:
      - 3306
    environment:
      MYSQL_DATABASE: wordpress
      MYSQL_USER: wordpress
      MYSQL_PASSWORD: ${DB_PASSWORD:?choose a password for the database}
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    volumes:
      - database:/var/lib/mysql
    healthcheck:
      # Over TCP, which the server does not open until its first set-up is done.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 5s
      start_period: 3m

volumes:
  site:
  database:
