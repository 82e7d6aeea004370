# The pages in the folder `site`, served by nginx. `purser up` deploys them, and again after each change.
# They travel with the app, up to 640 KiB. For more, COPY them into an image and use `build`.
name: "my-app"

# x-purser:
#   domain: www.example.com

services:
  my-app-web:
    image: nginx:1.27
    ports: ["8080:80"]
    volumes: [./site:/usr/share/nginx/html:ro]
