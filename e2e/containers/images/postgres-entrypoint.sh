#!/bin/bash
# Like the official image's: it leaves root, makes the database at the first start, and runs the init scripts.
set -eo pipefail
[[ $1 != -* ]] || set -- postgres "$@"
[[ $1 == postgres ]] || exec "$@"

for name in POSTGRES_PASSWORD POSTGRES_USER POSTGRES_DB POSTGRES_INITDB_ARGS; do
    file=${name}_FILE
    if [[ ${!name} && ${!file} ]]; then
        echo "$name and $file cannot both be set" >&2
        exit 1
    elif [[ ${!file} ]]; then
        value=$(< "${!file}")
        export "$name=$value"
        unset "$file"
    fi
done
export POSTGRES_USER=${POSTGRES_USER:-postgres}
export POSTGRES_DB=${POSTGRES_DB:-$POSTGRES_USER}

# Only the data's folder must be there. The others may be someone else's, or read-only.
mkdir -p "$PGDATA"
chmod 00700 "$PGDATA" || true
mkdir -p /var/run/postgresql || true
chmod 03775 /var/run/postgresql || true
if [[ $EUID == 0 ]]; then
    find "$PGDATA" /var/run/postgresql ! -user postgres -exec chown postgres {} +
    exec setpriv --reuid postgres --regid postgres --init-groups "$0" "$@"
fi
[[ ! -s $PGDATA/PG_VERSION ]] || exec "$@"

if [[ -z $POSTGRES_PASSWORD && $POSTGRES_HOST_AUTH_METHOD != trust ]]; then
    echo "a new database needs POSTGRES_PASSWORD, or POSTGRES_HOST_AUTH_METHOD=trust" >&2
    exit 1
fi
# A folder that this user cannot list is an error, not an empty folder.
ls /docker-entrypoint-initdb.d > /dev/null
read -ra options <<< "$POSTGRES_INITDB_ARGS"
initdb --username "$POSTGRES_USER" --pwfile <(printf '%s\n' "$POSTGRES_PASSWORD") "${options[@]}"
echo "host all all all ${POSTGRES_HOST_AUTH_METHOD:-scram-sha-256}" >> "$PGDATA/pg_hba.conf"

sql() { psql --no-psqlrc --set ON_ERROR_STOP=1 --username "$POSTGRES_USER" --dbname "$POSTGRES_DB"; }
# Until the scripts have run, the server takes no connection over TCP.
pg_ctl start --wait --options "$(printf '%q ' "${@:2}" -c listen_addresses=)"
[[ $POSTGRES_DB == postgres ]] || createdb --username "$POSTGRES_USER" -- "$POSTGRES_DB"
for script in /docker-entrypoint-initdb.d/*; do
    # shellcheck source=/dev/null
    case $script in
        *.sh) if [[ -x $script ]]; then "$script"; else source "$script"; fi ;;
        *.sql) sql < "$script" ;;
        *.sql.gz) gzip --decompress < "$script" | sql ;;
    esac
done
pg_ctl stop --wait --mode fast
exec "$@"
