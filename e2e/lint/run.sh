#!/bin/sh
# Lints the Python, JavaScript, TypeScript, shell and workflows in the repository, with what install.sh installed.
set -eu
cd "$(dirname "$0")/../.."
tools=target/e2e/lint

git ls-files -z '*.py' | xargs -0 "$tools/python/bin/ruff" check --no-cache
git ls-files -z '*.py' | xargs -0 "$tools/python/bin/mypy" --strict --cache-dir "$tools/mypy-cache"
cp e2e/lint/eslint.config.mjs "$tools"
git ls-files -z '*.mjs' '*.js' '*.ts' '*.mts' |
    xargs -0 "$tools/node_modules/.bin/eslint" --max-warnings 0 --config "$tools/eslint.config.mjs"
"$tools/node_modules/.bin/tsc" --project crates/console/page
git ls-files -z '*.sh' '.ci/*' | xargs -0 "$tools/shell/bin/shellcheck"
"$tools/shell/bin/actionlint" -shellcheck "$tools/shell/bin/shellcheck" .github/workflows/*.yml
