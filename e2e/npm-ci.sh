#!/bin/sh
# Usage: npm-ci.sh TOPIC [COMMAND...]
# Installs the packages that e2e/TOPIC pins into target/e2e/TOPIC, unless they are there already.
# No package's own script is run. COMMAND is run in that folder to complete the install.
set -eu
e2e=$(cd "$(dirname "$0")" && pwd)
source=$e2e/$1
prefix=$e2e/../target/e2e/$1
shift

if cmp -s "$source/package-lock.json" "$prefix/installed-lock.json"; then
    exit 0
fi
mkdir -p "$prefix"
cp "$source/package.json" "$source/package-lock.json" "$prefix"
cd "$prefix"
npm ci --ignore-scripts --no-audit --no-fund
"$@"
cp package-lock.json installed-lock.json
