#!/bin/sh
# Installs the pinned WebSocket server into target/e2e/remote, for the stand-in for a hostile relay.
set -eu
"$(dirname "$0")/../npm-ci.sh" remote
