#!/bin/sh
# Installs the pinned MCP SDKs into target/e2e/mcp, for the test that points their clients at `purser mcp`.
set -eu
"$(dirname "$0")/../npm-ci.sh" mcp
