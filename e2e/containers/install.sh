#!/bin/sh
# Installs what the tests with real containers need, and makes their images. Needs root, apt and micromamba.
# Docker is only unpacked, into target/e2e/containers, because installing its package would start it as a service.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$here/../../target/e2e/containers"
cd "$here/../../target/e2e/containers"

set -- podman runc netavark aardvark-dns catatonit iptables iproute2 libdevmapper1.02.1 busybox openssl openssh-client
if [ "$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2> /dev/null | grep -cx installed)" != $# ]; then
    apt-get -o DPkg::Lock::Timeout=600 update -qq
    apt-get -o DPkg::Lock::Timeout=600 install -qq --yes --no-install-recommends "$@"
fi
"$here/../registry/install.sh"

if [ ! -d bin ]; then
    rm -rf docker
    mkdir -p docker/bin
    (
        cd docker
        download() { apt-get -o APT::Sandbox::User=root download -qq 'docker.io=20.10.*' containerd tini; }
        download || { apt-get -o DPkg::Lock::Timeout=600 update -qq && download; }
        for package in *.deb; do dpkg-deb --extract "$package" .; done
        mv usr/bin/docker usr/sbin/dockerd usr/sbin/docker-proxy usr/bin/containerd usr/bin/containerd-shim-runc-v2 bin
        mv usr/bin/tini-static bin/docker-init
        micromamba create --yes --quiet --prefix "$PWD/buildx" --override-channels --channel conda-forge docker-buildx=0.16.2
        cp buildx/bin/docker-buildx bin
    )
    mv docker/bin bin
    rm -r docker
fi

if [ ! -e storage/rclone ]; then
    rm -rf conda storage
    micromamba create --yes --quiet --prefix "$PWD/conda" --override-channels --channel conda-forge \
        restic=0.18.1 rclone=1.73.3 minio-server minio-client
    mkdir conda/storage
    cp conda/bin/restic conda/bin/rclone conda/bin/minio conda/bin/mc conda/storage
    mv conda/storage storage
    rm -r conda
fi

recipe=$(cat "$here"/images/* | sha256sum)
if [ "$(cat images/recipe 2> /dev/null)" != "$recipe" ]; then
    rm -rf images
    mkdir images
    (cd images && "$here/images/make.sh")
    echo "$recipe" > images/recipe
fi
