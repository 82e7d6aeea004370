# Gitea with SQLite. `purser up` deploys it.
# Open its address at once: whoever finishes the set-up there becomes its administrator.
name: "my-app"

# x-purser:
#   domain: git.example.com

services:
  my-app-web:
    image: gitea/gitea:1.24-rootless
    ports: ["3000:3000"]
    environment:
      GITEA__server__ROOT_URL: ${PURSER_URL:-http://localhost:3000}/
      # A plain TCP port can change when the app restarts, so clone over HTTPS.
      GITEA__server__DISABLE_SSH: "true"
      GITEA__server__START_SSH_SERVER: "false"
      GITEA__database__DB_TYPE: sqlite3
      GITEA__service__DISABLE_REGISTRATION: "true"
    # Gitea makes its own keys, and keeps them in `config`.
    volumes: [data:/var/lib/gitea, config:/etc/gitea]

volumes:
  data:
  config:
