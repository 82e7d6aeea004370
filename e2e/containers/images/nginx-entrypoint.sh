#!/bin/sh
# Like the official image's: before nginx itself, it fills in templates and runs the executable hooks.
set -eu
if [ "${1-}" = nginx ]; then
    for template in /etc/nginx/templates/*.template; do
        [ -f "$template" ] || continue
        if [ -w /etc/nginx/conf.d ]; then
            known=$(awk 'BEGIN { for (name in ENVIRON) printf "${%s} ", name }')
            name=$(basename "$template" .template)
            envsubst "$known" < "$template" > "/etc/nginx/conf.d/$name"
        else
            echo "$template is skipped, since /etc/nginx/conf.d is not writable"
        fi
    done
    for hook in /docker-entrypoint.d/*.sh; do
        [ ! -x "$hook" ] || "$hook"
    done
fi
exec "$@"
