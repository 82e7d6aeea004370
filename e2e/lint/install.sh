#!/bin/sh
# Installs the linters for what is not Rust into target/e2e/lint. Needs python3, npm and micromamba.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
prefix=$here/../../target/e2e/lint

mkdir -p "$prefix"
python3 -m venv "$prefix/python"
"$prefix/python/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0
if [ ! -x "$prefix/shell/bin/actionlint" ]; then
    micromamba create --yes --quiet --prefix "$prefix/shell" --override-channels --channel conda-forge \
        shellcheck=0.11.0 actionlint=1.7.12
fi
cp "$here/package.json" "$here/package-lock.json" "$prefix"
cd "$prefix"
npm ci --ignore-scripts --no-audit --no-fund
