#!/bin/sh
# Usage: engine.sh docker|podman FOLDER
# Runs an engine of its own, with its API at FOLDER/docker.sock or FOLDER/podman.sock, until standard input ends.
# Needs root and install.sh. Once it is ready it prints a line, and inside.sh runs commands beside it.
#
# Its network has only loopback, where registries stand in for docker.io and ghcr.io. All that it starts ends with it.
# Anyone may pull the images of images/Containerfile, and `me`, with the password `made-up-login`, may push under me/.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
installed=$(cd "$here/../../target/e2e/containers" && pwd)
program=$1
cd "$2"

# Clients join the network and the mounts of this first process. They need a /proc that shows them, so the engine's
# processes get their namespace, and another /proc, only in the next step.
case ${3-} in
    '')
        echo $$ > pid
        exec unshare --net --mount "$here/engine.sh" "$program" "$PWD" network
        ;;
    network)
        ip link set lo up
        mount --bind "$here/../registry/hosts" /etc/hosts
        # The engines keep locks, sockets and caches here, whatever their roots.
        for shared in /run /dev/shm /var/lib/containers /var/cache; do
            mkdir -p $shared
            mount -t tmpfs tmpfs $shared
        done
        unshare --pid --fork --mount-proc --kill-child "$here/engine.sh" "$program" "$PWD" processes
        exit
        ;;
esac

"$here/../registry/serve.sh" "$PWD/registries" "$installed/images/hub"
export SSL_CERT_FILE="$PWD/registries/authority.pem" DOCKER_HOST="unix://$PWD/$program.sock" PATH="$installed/bin:$PATH"

start_docker() {
    cat > containerd.toml << END
version = 2
root = "$PWD/containerd"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
END
    cat > daemon.json << END
{"data-root": "$PWD/root", "deprecated-key-path": "$PWD/key.json", "containerd": "/run/containerd/containerd.sock"}
END
    containerd --config containerd.toml > containerd.log 2>&1 &
    wait_until test -S /run/containerd/containerd.sock
    dockerd --config-file daemon.json --host "$DOCKER_HOST" > docker.log 2>&1 &
    wait_until test -S docker.sock
}

start_podman() {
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
    printf '[storage]\ndriver = "overlay"\ngraphroot = "%s/root"\nrunroot = "/run/containers/storage"\n' "$PWD" > storage.conf
    echo 'unqualified-search-registries = ["docker.io"]' > registries.conf
    export CONTAINERS_CONF="$PWD/containers.conf" CONTAINERS_STORAGE_CONF="$PWD/storage.conf"
    export CONTAINERS_REGISTRIES_CONF="$PWD/registries.conf"
    podman system service --time 0 "$DOCKER_HOST" > podman.log 2>&1 &
    wait_until test -S podman.sock
}

# Gives up if the program that was started last has ended.
wait_until() {
    until "$@"; do
        kill -0 $!
        sleep 0.1
    done
}

case $program in
    docker) start_docker ;;
    podman) start_podman ;;
    *) echo "engine.sh: the engine is docker or podman" >&2 && exit 2 ;;
esac
# Only the engine has these two, like images that a user has built.
probe=$installed/images/probe.tar
"$program" import --change 'CMD ["sh"]' "$probe" docker.io/library/busybox:probe > import.log 2>&1
"$program" import --change 'CMD ["sh"]' --change 'VOLUME /data' "$probe" docker.io/library/busybox:probe-volume > import.log 2>&1
echo ready

cat > /dev/null
# Their control groups would outlast the namespaces.
case $program in
    docker) docker ps --all --quiet | xargs --no-run-if-empty docker rm --force ;;
    podman) podman rm --all --force --time 0 ;;
esac > /dev/null
