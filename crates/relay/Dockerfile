# A relay. Build it from the repository's root:
#   docker build -f crates/relay/Dockerfile -t purser-relay .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package purser-cli

FROM debian:bookworm-slim
COPY --from=build /source/target/release/purser /usr/local/bin/purser
USER 65534:65534
# A relay writes nothing, so the container can be read-only.
ENV PURSER_HOME=/nonexistent
EXPOSE 8792
ENTRYPOINT ["purser", "relay", "--bind", "0.0.0.0"]
