#!/bin/sh
# Unpacks Debian's docker-registry into target/e2e/registry, for the tests that look at images. Needs apt.
# Installing the package would also start it as a service.
set -eu
version=2.8
prefix=$(cd "$(dirname "$0")/../.." && pwd)/target/e2e/registry

if "$prefix/docker-registry" --version 2>&1 | grep -q " $version\."; then
    exit 0
fi
rm -rf "$prefix"
mkdir -p "$prefix"
cd "$prefix"
if ! apt-get download -qq "docker-registry=$version.*"; then
    apt-get -o DPkg::Lock::Timeout=600 update -qq
    apt-get download -qq "docker-registry=$version.*"
fi
dpkg-deb --extract docker-registry_*.deb package
mv package/usr/bin/docker-registry .
rm -r package docker-registry_*.deb
