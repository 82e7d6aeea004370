#!/bin/sh
# Usage: inside.sh FOLDER COMMAND...
# Runs a command by hand beside the engine that engine.sh runs in FOLDER, as a user whose home is FOLDER/home.
set -eu
programs=$(cd "$(dirname "$0")/../../target/e2e/containers/bin" && pwd)
folder=$(cd "$1" && pwd)
shift
program=podman
[ ! -S "$folder/docker.sock" ] || program=docker
mkdir -p "$folder/home/.docker/cli-plugins"
ln -sf "$programs/docker-buildx" "$folder/home/.docker/cli-plugins"
exec nsenter --target "$(cat "$folder/pid")" --net --mount --wd="$PWD" \
    env HOME="$folder/home" PURSER_HOME="$folder/home/purser" PATH="$programs:$PATH" PURSER_BUILDER=$program \
    DOCKER_HOST="unix://$folder/$program.sock" CONTAINER_HOST="unix://$folder/$program.sock" \
    SSL_CERT_FILE="$folder/registries/authority.pem" PURSER_ALLOW_LOOPBACK=1 "$@"
