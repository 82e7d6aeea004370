name: blog
services:
  blog:
    image: nginxinc/nginx-unprivileged:1.27
    ports: ['8080:8080']
  blog-db:
    image: postgres:17
    user: postgres
    environment: {POSTGRES_PASSWORD: made-up-password}
    tmpfs: [/var/run/postgresql]
    volumes: ['rows:/var/lib/postgresql/data']
volumes: {rows: {}}
x-purser: {size: docker-small}
