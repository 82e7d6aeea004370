#!/bin/sh
# Installs the pinned CosmJS into target/e2e/cosmjs, for the test that points it at the sandbox.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
prefix=$here/../../target/e2e/cosmjs

if cmp -s "$here/package-lock.json" "$prefix/installed-lock.json"; then
    exit 0
fi
mkdir -p "$prefix"
cp "$here/package.json" "$here/package-lock.json" "$prefix"
cd "$prefix"
npm ci --ignore-scripts --no-audit --no-fund
cp "$here/package-lock.json" "$prefix/installed-lock.json"
