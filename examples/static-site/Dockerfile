# This nginx needs no capability, listens on 8080 and writes only under /tmp.
FROM nginxinc/nginx-unprivileged:1.27-alpine
COPY public /usr/share/nginx/html
