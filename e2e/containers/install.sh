#!/bin/sh
# Installs Debian's Podman, a registry and BusyBox, for the tests that run real containers. Needs root.
set -eu
set -- podman runc netavark aardvark-dns catatonit iptables iproute2 busybox docker-registry

if [ "$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2> /dev/null | grep -cx installed)" = $# ]; then
    exit 0
fi
apt-get -o DPkg::Lock::Timeout=600 update -qq
apt-get -o DPkg::Lock::Timeout=600 install -qq --yes --no-install-recommends "$@"
