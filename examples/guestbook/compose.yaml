services:
  web:
    build: .
    ports: ["8000:8000"]
    volumes: [data:/data]
    healthcheck:
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/8000"]
      interval: 5s
volumes:
  data:
