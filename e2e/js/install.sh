#!/bin/sh
# Builds and packs the npm package into target/e2e/js, and installs there what its tests need.
# Arguments go to js/build.mjs: --debug is much quicker.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
prefix=$here/../../target/e2e/js

"$here/../browser/install.sh"
npm_config_legacy_peer_deps=true "$here/../npm-ci.sh" js

cd "$here/../../js"
npm ci --ignore-scripts --no-audit --no-fund
node build.mjs "$@"
node_modules/.bin/tsc --ignoreConfig --noEmit --strict --checkJs --module nodenext --types node --skipLibCheck build.mjs
mv "$(npm pack --silent)" "$prefix/purser.tgz"
