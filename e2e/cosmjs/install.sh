#!/bin/sh
# Installs the pinned CosmJS into target/e2e/cosmjs, for the test that points it at the sandbox.
set -eu
"$(dirname "$0")/../npm-ci.sh" cosmjs
