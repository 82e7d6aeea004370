#!/bin/sh
# Usage: engine.sh FOLDER
# Runs a Podman of its own, with its API at FOLDER/podman.sock, until standard input ends. Needs root.
# Its network has only loopback, where a registry stands in for docker.io, and all that it starts ends with it.
# Once it is ready it prints a line. `nsenter --net=/proc/PID/ns/net` reaches its ports, given this script's PID.
set -eu
if [ $$ != 1 ]; then
    exec unshare --net --pid --fork --mount-proc --kill-child "$0" "$@"
fi
images=$(cd "$(dirname "$0")" && pwd)/images.sh
cd "$1"
ip link set lo up
# Podman keeps locks and caches here, whatever its root.
for shared in /run /dev/shm /var/lib/containers /var/cache; do
    mkdir -p $shared
    mount -t tmpfs tmpfs $shared
done

cat > containers.conf << END
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
log_driver = "k8s-file"
[network]
network_backend = "netavark"
network_config_dir = "$PWD/networks"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
END
cat > storage.conf << END
[storage]
driver = "vfs"
graphroot = "$PWD/root"
runroot = "/run/containers/storage"
END
cat > registries.conf << END
[[registry]]
prefix = "docker.io"
location = "127.0.0.1:5000"
insecure = true
[[registry]]
location = "127.0.0.1:5001"
insecure = true
END
cat > registry.yml << END
version: 0.1
storage: {filesystem: {rootdirectory: "$PWD/registry"}}
http: {addr: "127.0.0.1:5000"}
END
export CONTAINERS_CONF="$PWD/containers.conf" CONTAINERS_STORAGE_CONF="$PWD/storage.conf"
export CONTAINERS_REGISTRIES_CONF="$PWD/registries.conf"

docker-registry serve registry.yml > registry.log 2>&1 &
until ss --listening --tcp --numeric | grep -q :5000; do
    kill -0 $!
    sleep 0.2
done
"$images" >&2
podman system service --time 0 "unix://$PWD/podman.sock" > podman.log 2>&1 &
until [ -S podman.sock ]; do
    kill -0 $!
    sleep 0.2
done
echo ready

cat > /dev/null
# Their control groups would outlast the namespaces.
podman rm --all --force --time 0 > /dev/null
