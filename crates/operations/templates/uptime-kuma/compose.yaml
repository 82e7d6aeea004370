# Uptime Kuma. `purser up` deploys it.
# Open its address at once: whoever finishes the set-up there becomes its administrator.
name: "my-app"

# x-purser:
#   domain: status.example.com

services:
  my-app-web:
    image: louislam/uptime-kuma:1
    # The image's own entrypoint changes owners and groups, which a provider does not allow.
    entrypoint: [/usr/bin/dumb-init, --]
    command: [node, server/server.js]
    ports: ["3001:3001"]
    volumes: [data:/app/data]
    healthcheck:
      # The image's own check, which would first run after a minute. The address answers only once it has passed.
      test: [CMD, /app/extra/healthcheck]
      interval: 5s
      start_period: 3m

volumes:
  data:
