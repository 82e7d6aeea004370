#!/bin/sh
# Installs the pinned playwright-core into target/e2e/browser, and links a Chromium there as `chromium`:
# the one on PATH, or else Debian's, which needs root or sudo.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
prefix=$here/../../target/e2e/browser

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

if ! command -v chromium > /dev/null; then
    as_root apt-get -o DPkg::Lock::Timeout=600 update -qq
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -o DPkg::Lock::Timeout=600 install -qq --yes --no-install-recommends chromium fonts-dejavu-core
fi
mkdir -p "$prefix"
ln -sf "$(command -v chromium)" "$prefix/chromium"

"$here/../npm-ci.sh" browser
