name: late
services:
  late:
    image: nginxinc/nginx-unprivileged:1.27
    ports: ['8080:8080']
