# A static site. Nothing is uploaded to a provider, so the pages travel in a public image:
#
#   echo SITE_IMAGE=ghcr.io/YOU/site:1 > .env
#   docker build --platform linux/amd64 --push --tag ghcr.io/YOU/site:1 .
#   purser up
#
# To publish a change, push a new tag and run `purser up` again. Without SITE_IMAGE, nginx shows its own page.
name: site

x-purser:
  size: ${SIZE:-docker-nano}
  domain: ${SITE_DOMAIN:-}

services:
  site:
    image: ${SITE_IMAGE:-nginxinc/nginx-unprivileged:1.27-alpine}
    ports:
      - "8080:8080"
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8080/"]
      interval: 10s
