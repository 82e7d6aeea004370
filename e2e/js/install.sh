#!/bin/sh
# Builds and packs the npm package into target/e2e/js, and installs there what its tests need.
# Arguments go to js/build.mjs: --debug is much quicker.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
prefix=$here/../../target/e2e/js

"$here/../browser/install.sh"
mkdir -p "$prefix"
if ! cmp -s "$here/package-lock.json" "$prefix/installed-lock.json"; then
    cp "$here/package.json" "$here/package-lock.json" "$prefix"
    (cd "$prefix" && npm ci --legacy-peer-deps --ignore-scripts --no-audit --no-fund)
    cp "$here/package-lock.json" "$prefix/installed-lock.json"
fi

cd "$here/../../js"
npm ci --ignore-scripts --no-audit --no-fund
node build.mjs "$@"
node_modules/.bin/tsc --ignoreConfig --noEmit --strict --checkJs --module nodenext --types node --skipLibCheck build.mjs
mv "$(npm pack --silent)" "$prefix/purser.tgz"
