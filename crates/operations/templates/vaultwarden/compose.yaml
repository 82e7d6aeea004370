# Vaultwarden, a server for Bitwarden's apps. `purser up` deploys it.
# Nobody can sign up uninvited. Open /admin at its address with `purser secret show ADMIN_TOKEN`, and invite yourself.
name: "my-app"

x-purser:
  # domain: vault.example.com
  secrets:
    ADMIN_TOKEN: generate

services:
  my-app-web:
    image: vaultwarden/server:1.34.3
    ports: ["8080:8080"]
    environment:
      DOMAIN: ${PURSER_URL:-http://localhost:8080}
      ROCKET_PORT: "8080"
      ADMIN_TOKEN: ${ADMIN_TOKEN}
      SIGNUPS_ALLOWED: "false"
    volumes: [data:/data]
    healthcheck:
      # The image's own check, which would first run after a minute. The address answers only once it has passed.
      test: [CMD, /healthcheck.sh]
      interval: 5s
      start_period: 1m

volumes:
  data:
