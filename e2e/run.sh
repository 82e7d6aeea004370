#!/bin/sh
# The end-to-end suite: installs the outside programs that it needs under target/e2e, then runs it.
set -eu
cd "$(dirname "$0")/.."
: "${PURSER_CONFORMANCE_DIR:?set it to the folder with the recorded cases, the wire probe and the agent mocks}"

for topic in agents browser containers cosmjs js mcp nginx registry remote; do
    "e2e/$topic/install.sh"
done
# Most of these tests wait for containers and providers, so the cores can serve twice as many.
export RUST_TEST_THREADS="${RUST_TEST_THREADS:-$(($(nproc) * 2))}"
exec cargo test --workspace --locked --no-fail-fast -- --ignored "$@"
