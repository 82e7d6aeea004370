#!/bin/sh
# Installs the pinned claude, codex and gemini CLIs into target/e2e/agents, for the end-to-end tests alone.
set -eu
# The one install script that is needed: without it, claude is a stub.
"$(dirname "$0")/../npm-ci.sh" agents node node_modules/@anthropic-ai/claude-code/install.cjs
