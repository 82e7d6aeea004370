#!/bin/sh
# Installs the pinned claude, codex and gemini CLIs into target/e2e/agents, for the end-to-end tests alone.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
prefix=$here/../../target/e2e/agents

if cmp -s "$here/package-lock.json" "$prefix/installed-lock.json"; then
    exit 0
fi
mkdir -p "$prefix"
cp "$here/package.json" "$here/package-lock.json" "$prefix"
cd "$prefix"
npm ci --ignore-scripts --no-audit --no-fund
# The one install script that is needed: without it, claude is a stub.
node node_modules/@anthropic-ai/claude-code/install.cjs
cp "$here/package-lock.json" "$prefix/installed-lock.json"
