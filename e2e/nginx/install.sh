#!/bin/sh
# Installs nginx into target/e2e/nginx, for the test that streams through a buffering proxy. Needs micromamba.
set -eu
version=1.31.1
prefix=$(cd "$(dirname "$0")/../.." && pwd)/target/e2e/nginx

if "$prefix/sbin/nginx" -v 2>&1 | grep -q "nginx/$version"; then
    exit 0
fi
micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "nginx=$version"
