#!/bin/sh
# Builds the Containerfile's stages from the folder `context`, and stores them in `../hub`.
# make.sh runs it, in namespaces of its own.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
ip link set lo up
for shared in /run /dev/shm /var/lib/containers /var/cache; do
    mkdir -p $shared
    mount -t tmpfs tmpfs $shared
done
printf '[network]\nnetwork_backend = "netavark"\nnetwork_config_dir = "/run/networks"\n' > containers.conf
printf '[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n' >> containers.conf
printf '[storage]\ndriver = "vfs"\ngraphroot = "/var/lib/containers/storage"\nrunroot = "/run/containers"\n' > storage.conf
export CONTAINERS_CONF="$PWD/containers.conf" CONTAINERS_STORAGE_CONF="$PWD/storage.conf"

printf 'version: 0.1\nstorage: {filesystem: {rootdirectory: "%s/../hub"}}\nhttp: {addr: "127.0.0.1:5000"}\n' "$PWD" > registry.yml
"$here/../../../target/e2e/registry/docker-registry" serve registry.yml > registry.log 2>&1 &

for image in debian:bookworm-slim python:3.11-slim nginx:1.27 postgres:15 busybox:musl no-shell:1 keeper:1 \
    restic:0.18.1 rclone:1.73.3; do
    stage=${image%:*}
    podman build --quiet --pull-never --layers --file "$here/Containerfile" --target "$stage" --tag "localhost/$stage" context
    owner=library
    case $stage in restic | rclone) owner=$stage ;; esac
    # An official image's tag names an index of platforms.
    podman manifest create "$stage-index" "containers-storage:localhost/$stage"
    podman manifest push --quiet --all --tls-verify=false "$stage-index" "docker://127.0.0.1:5000/$owner/$image"
done > /dev/null
