#!/bin/sh
# Installs the pinned MCP SDKs into target/e2e/mcp, for the test that points their clients at `purser mcp`.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
prefix=$here/../../target/e2e/mcp

if cmp -s "$here/package-lock.json" "$prefix/installed-lock.json"; then
    exit 0
fi
mkdir -p "$prefix"
cp "$here/package.json" "$here/package-lock.json" "$prefix"
cd "$prefix"
npm ci --ignore-scripts --no-audit --no-fund
cp "$here/package-lock.json" "$prefix/installed-lock.json"
