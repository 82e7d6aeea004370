#!/.purser/bin/sh
# The part of the launcher that takes and restores snapshots. It is a process of its own, under a derived image's
# BusyBox, and reads this text from a pipe, so that no secret is among a program's arguments.
#
# A snapshot is two of restic's: the data, and then a seal, which names the data and holds the app's secrets. restic
# also saves what it could read only in part, or read after a thaw, so only data with a seal counts.
#
# The function `settings` follows this text. It exports the repository and its credentials, and sets `service`, `every`,
# `keep`, `first_start_seconds`, `tag`, `secrets` and, for a restore, `source` and its like. `with_volumes` and
# `with_source_paths` run a command with those paths as its last arguments, and `write_key_files` calls
# `write_key_file` for each key.
# shellcheck shell=busybox disable=SC2317,SC2329,SC2154,SC2016,SC3045

# Needs no new process, of which the app may have left none.
pause() {
    read -r -t "$1" _ <&3
    true
}

say() {
    printf 'purser: %s [%s]\n' "$1" "$mark"
}

because() {
    reason=$1
    return 1
}

# The file is emptied first, which tells a snapshot that the freeze did not last.
thaw() {
    [ -s "$home/frozen" ] || return 0
    true > "$home/frozen"
    kill -s CONT -1
}

freeze() {
    echo frozen > "$home/frozen" || because 'there is no room in /tmp' || return
    kill -s STOP -1
    kill -s CONT $$ "$launcher"
}

# Takes a process and the seconds that it may last, or 0. Left alone, restic would retry a request for 15 minutes.
end_if_stuck() {
    IFS=. read -r began _ < /proc/uptime
    while true; do
        pause 1
        IFS=. read -r now _ < /proc/uptime
        [ "$2" = 0 ] || [ $((now - began)) -lt "$2" ] || break
        request='' failures=0
        while read -r line; do
            case $line in
                *' returned error, retrying '*) request=${request:-${line%% *}} ;;
                "$request operation successful"*) request='' failures=0 ;;
            esac
            case $line in "$request returned error"*) failures=$((failures + 1)) ;; esac
        done < "$work/errors"
        [ "$failures" -lt $(($2 ? 1 : 4)) ] || break
    done
    thaw
    echo stuck > "$work/stuck"
    kill "$1"
    pause 3
    kill -s KILL "$1"
}

# Takes a variable and a key. restic and rclone read some keys only from a file that a variable names.
write_key_file() {
    (umask 077 && printf %s "$2" > "$work/$1") && export "$1=$work/$1"
}

# Takes the seconds that restic may last, or 0, and its arguments. Sets `status`, and `reason` if it fails.
restic_within() {
    seconds=$1
    shift
    true > "$work/errors"
    true > "$work/stuck"
    # If memory runs out, the kernel then ends restic and not the app.
    printf %s "$input" | (
        echo 1000 > /proc/self/oom_score_adj
        write_key_files
        exec /.purser/restic --no-cache --stuck-request-timeout 1m "$@"
    ) > "${output:-$work/output}" 2> "$work/errors" &
    process=$!
    echo "$process" > "$work/process"
    end_if_stuck "$process" "$seconds" &
    wait "$process"
    status=$?
    kill -s KILL $!
    true > "$work/process"
    [ "$status" != 0 ] || return 0
    said=$(sed 's/.*"message":"\(.*\)".*/\1/; s/\\n/ /g; s/\\"/"/g; s/.*retrying after [^ ]* //; s/^Fatal: //
        s/^rclone: [^A-Z]*[A-Z]* *: //; s/^Failed to create file system for "[^"]*": //' "$work/errors" |
        grep -v 'signal terminated\|context canceled\|^ *$' | head -n 1 | cut -c 1-300)
    case $1:$status in
        backup:3) reason="a file could not be read: $said" ;;
        *:10) reason='the repository does not exist' ;;
        *:11) reason="the repository is locked: $said" ;;
        *:12) reason='the password does not open the repository' ;;
        *:137) reason='restic was killed, as when memory runs out' ;;
        *) reason=${said:-"restic ended with status $status"} ;;
    esac
    [ ! -s "$work/stuck" ] || [ -n "$said" ] || reason="the data was not read within $seconds s, the longest that this app is frozen"
    return 1
}

restic() {
    restic_within 0 "$@"
}

# A lock outlasts a restic that was killed. `unlock` removes only those that restic can tell are dead.
restic_with_lock() {
    restic "$@" && return
    [ "$status" = 11 ] || return
    restic unlock
    restic --retry-lock "${lock_seconds:-300}s" "$@"
}

has_files() {
    [ -n "$(find "$@" ! -type d ! -name '.purser-*' | head -n 1)" ]
}

# Takes a name and folders. Prints the file of that name in the first folder that has one.
read_first() {
    name=$1
    shift
    for volume; do
        [ ! -s "$volume/$name" ] || exec cat "$volume/$name"
    done
}

remove_each() {
    name=$1
    shift
    for volume; do rm -f "$volume/$name"; done
}

# Takes a name, its text and the volumes. Many programs will not set themselves up in a folder that is not empty, so
# only one that has files gets this one.
write_beside_data() {
    name=$1 text=$2
    shift 2
    for volume; do
        if [ -s "$volume/$name" ] || has_files "$volume"; then
            echo "$text" > "$volume/$name.new" && mv "$volume/$name.new" "$volume/$name"
            return
        fi
    done
}

# A series is the snapshots of one life of the volumes. A volume that starts empty begins a new one, and so can never
# push the snapshots of an earlier one out. Its file also has the last tag, the snapshot that the volume was filled
# from, and the series that came before.
read_series() {
    read -r series last_tag origin ancestors << END
$(with_volumes read_first .purser-series "$work")
END
    [ -n "$series" ] || series=$(new_series) last_tag=- origin=-
}

new_series() {
    tr -d - < /proc/sys/kernel/random/uuid | cut -c 1-12
}

write_series() {
    echo "$series $last_tag $origin $ancestors" > "$work/.purser-series"
    with_volumes write_beside_data .purser-series "$series $last_tag $origin $ancestors"
}

# Leaves a line for each of this service's snapshots in $work/list: its time, id, role, series, data, kind and tag.
list() {
    restic snapshots --no-lock --json --tag "service=$service" || return
    sed 's/{"time":/\n/g' "$work/output" | awk '
        function value(start) { return match($0, start "[a-z0-9-]+") ? substr($0, RSTART + length(start), RLENGTH - length(start)) : "-" }
        /"purser=/ { print value("\"at="), value("\"id\":\""), value("\"purser="), value("\"series="), value("\"data="), value("\"kind="), value("\"tag=") }
    ' | sort -n > "$work/list"
}

# Takes how to run restic, the snapshot's role and what to save. /tmp has 64 MB, and holds each pack until it is sent.
save() {
    how=$1 role=$2
    shift 2
    $how backup --json --quiet --host "$service" --pack-size 4 --option "${RESTIC_REPOSITORY%%:*}.connections=3" \
        --tag "purser=$role,service=$service,series=$series,at=$at" "$@" || return
    saved=$(sed -n 's/.*"snapshot_id":"\([0-9a-f]*\)".*/\1/p' "$work/output")
    [ -n "$saved" ] || because 'restic did not name the snapshot'
}

# Takes the kind of the data that was saved last, and its method.
seal() {
    data=$saved
    tags="data=$data,kind=$1,method=$2${tag:+,tag=$tag}"
    for ancestor in $ancestors; do tags="$tags,after=$ancestor"; done
    input=$secrets
    save restic_with_lock seal --tag "$tags" --stdin --stdin-filename purser-secrets.json
    set -- $?
    input=
    [ "$1" = 0 ] || return
    last_tag=${tag:-$last_tag}
    write_series
    say "snapshot $(echo "$data" | cut -c 1-8) is saved"
}

# Whether PostgreSQL runs, and all of the data is in its one folder.
is_all_postgres() {
    [ -s "$PGDATA/postmaster.pid" ] && [ -z "$(find "$PGDATA/" -type l | head -n 1)" ] || return
    is_inside "$PGDATA" "$@" || return
    [ -z "$(find "$@" -path "$PGDATA" -prune -o ! -type d ! -name '.purser-*' ! -name '.*_history' -print | head -n 1)" ]
}

# The slot keeps the log that the copy needs from being recycled, and goes with the session that made it.
save_postgres() {
    { read -r postmaster && read -r _ && read -r _ && read -r port && read -r socket; } < "$PGDATA/postmaster.pid" || return
    programs=$(dirname "$(readlink "/proc/$postmaster/exe")")
    [ -x "$programs/pg_basebackup" ] || return
    export PGHOST="${socket:-127.0.0.1}" PGPORT="$port" PGCONNECT_TIMEOUT=10 programs work
    export PGUSER="${POSTGRES_USER:-$(cat "${POSTGRES_USER_FILE:-/}" || echo postgres)}"
    export PGPASSWORD="${POSTGRES_PASSWORD:-$(cat "${POSTGRES_PASSWORD_FILE:-/}")}"
    rm -f "$work/refused"
    save restic_with_lock data --stdin-filename "$PGDATA/base.tar" --stdin-from-command -- /.purser/bin/sh -c '
        rm -f "$work/copied"
        "$programs/psql" -Xqw -d postgres -o /dev/null -c "select pg_create_physical_replication_slot($0, true, true)" \
            -c "\\! \"\$programs/pg_basebackup\" -w -D - -F tar -X fetch -c fast && true > \"\$work/copied\""
        [ -e "$work/copied" ] || ! true > "$work/refused"' "'purser_$at'"
}

# The first pass sends the bulk while the app runs, and is never sealed. The second reads every file again, since a
# write through mmap need not change a file's times.
save_frozen() {
    for _ in 1 2 3; do
        with_volumes save restic_with_lock draft || [ "$status" = 3 ] || return
        longest=$(with_volumes du -sk | awk '{ s += $1 / 25600 } END { printf "%d", (s < 270 ? 30 + s : 300) }')
        freeze || return
        IFS=' ' read -r frozen_at _ < /proc/uptime
        with_volumes save "restic_within $longest" data --force
        set -- $?
        [ "$1" != 0 ] || [ -s "$home/frozen" ] || because 'the app was thawed before its data was read' || set -- 1
        thaw
        printf 'purser: the app was frozen for %s s\n' "$(awk "{ printf \"%.1f\", \$1 - $frozen_at }" /proc/uptime)"
        [ "$status" = 11 ] || break
    done
    # Another attempt would probably freeze the app for as long.
    [ ! -s "$work/stuck" ] || [ -n "$said" ] || retry_seconds=$every
    return "$1"
}

take_live() {
    at=$(date +%s) status=0
    write_series
    if with_volumes is_all_postgres; then
        save_postgres && seal live postgres && return
        [ "$status" = 0 ] || [ -e "$work/refused" ] || return
        printf 'purser: pg_basebackup did not work, so the database is frozen for its snapshot\n'
    fi
    save_frozen && seal live files
}

# Keeps the newest sealed snapshots of this series and those before it. Only this process adds to its own series, so
# whatever is unsealed there is a leftover. The last cold snapshot stays too: it is all that is left of an app's present
# once it has gone back in time. So does the last from before a move, which a failed start has not touched. A series'
# first snapshot may come before its move is decided, and so pushes none out for an hour. Takes the snapshot that has
# just been saved, if there is one.
list_unwanted() {
    list || return
    unwanted=$(awk -v keep="$keep" -v own="$series" -v family=" $series $ancestors " -v newest="$1" -v now="$(date +%s)" '
        index(family, " " $4 " ") { at[$2] = $1; series[$2] = $4; if ($3 == "seal") { seals[++count] = $2; data[$2] = $5 } }
        $3 == "seal" && $4 == own { own_count++; own_at = $1; own_data = $5 }
        $3 == "seal" && $6 == "cold" && $2 in at { cold = $2; if ($7 ~ /^move-/) before_move = $2 }
        END {
            if (!own_count || (own_count == 1 && now - own_at < 3600)) exit
            if (newest == "") newest = own_data
            wanted[cold] = wanted[data[cold]] = wanted[before_move] = wanted[data[before_move]] = 1
            for (n = count; n > 0; n--) {
                seal = seals[n]
                if (data[seal] == newest || (data[seal] in at && kept < keep)) {
                    kept++
                    oldest = at[seal]
                    wanted[seal] = wanted[data[seal]] = 1
                }
            }
            if (newest in wanted) for (id in at) if (!(id in wanted) && (series[id] == own || (kept >= keep && at[id] <= oldest))) print id
        }' "$work/list")
}

# Takes restic's command, which then frees the room of all that no snapshot uses.
prune_with() {
    with_volumes write_beside_data .purser-pruning "$(hostname)"
    lock_seconds=$((every < 600 ? every : 600))
    restic_with_lock "$@" --quiet --max-unused 20% --pack-size 4 --option "${RESTIC_REPOSITORY%%:*}.connections=3"
    set -- $?
    lock_seconds=
    [ "$status" -gt 128 ] || with_volumes remove_each .purser-pruning
    return "$1"
}

# Repacking writes before it deletes, so it is left out where that has failed.
prune() {
    list_unwanted "$data" || return
    [ -n "$unwanted$has_prune_failed" ] || return 0
    # shellcheck disable=SC2086
    [ -z "$unwanted" ] || prune_with forget --prune $unwanted || make_room || return
    has_prune_failed=
    say 'old snapshots are removed'
}

# A full bucket takes no snapshot, and so would never be pruned. What a failed snapshot has sent takes up room too.
make_room() {
    list_unwanted '' || return
    if [ -z "$unwanted" ]; then
        prune_with prune --max-repack-size 0
    else
        # shellcheck disable=SC2086
        prune_with forget --prune --max-repack-size 0 $unwanted
    fi
}

# A container that ended while it pruned has left a lock that stops everyone, and that restic would respect for 30
# minutes. This one has its volumes, so it is gone.
remove_own_lock() {
    pruner=$(with_volumes read_first .purser-pruning)
    [ -n "$pruner" ] || return 0
    if ! restic cat config; then
        [ "$status" = 11 ] || return 0
        ! grep -q "exclusively by PID [0-9]* on $pruner " "$work/errors" || restic unlock --remove-all || return 0
    fi
    with_volumes remove_each .purser-pruning
}

# A volume that is being set up must not be saved. PostgreSQL's image does that with a server that has no address.
await_good_start() {
    if [ -z "$first_start_seconds" ]; then
        # An engine may run no check after it has restarted a container, and no start takes a provider longer than this.
        for _ in $(seq 1200); do
            [ ! -e "$home/healthy" ] && [ ! -e "$home/idle" ] || break
            pause 0.5
        done
    elif [ -n "$(with_volumes read_first .purser-series)" ]; then
        pause 5
    else
        pause "$first_start_seconds"
    fi
    [ -z "$(with_volumes read_first .purser-series)" ] && [ -s "$PGDATA/PG_VERSION" ] || return 0
    for _ in $(seq 600); do
        [ -z "$(sed -n 6p "$PGDATA/postmaster.pid")" ] || break
        pause 1
    done
}

# When the next snapshot is due follows from the repository, so that a restart neither adds one nor puts one off. It is
# due at once after a hold, or if another lease has saved since, so that the newest snapshot is of the data in use.
take_on_time() {
    await_good_start
    read_series
    remove_own_lock
    [ "$tag" != "$last_tag" ] || { say 'the task is done' && tag=; }
    if [ -z "$tag" ] && list; then
        last=$(awk -v own="$series" '$3 == "seal" { last = ($4 == own && $6 == "live") ? $1 : 0 } END { print last + 0 }' "$work/list")
        left=$((last + every - $(date +%s)))
        [ "$left" -le 0 ] || pause $((left < every ? left : every))
    fi
    retry_seconds=30 has_prune_failed=
    while true; do
        if take_live; then
            [ -z "$tag" ] || say 'the task is done'
            prune || { has_prune_failed=yes && say "old snapshots were not removed: $reason"; }
            retry_seconds=30
            pause "$every"
        else
            say "the snapshot failed at $(date -u +%Y-%m-%dT%H:%M:%SZ): $reason"
            [ -z "$tag" ] || say "the task failed: $reason"
            make_room
            retry_seconds=$((retry_seconds * 2 < every ? retry_seconds * 2 : every))
            pause "$retry_seconds"
        fi
        tag=
    done
}

require_disk() {
    for volume; do
        [ "$(stat -f -c %T "$volume")" != tmpfs ] || because "$volume is only memory, since this size has no disk" || return
    done
}

# A second snapshot, after a restart, would look newer than those of the lease that has taken over since.
take_cold() {
    with_volumes require_disk || return
    [ -z "$(with_volumes read_first .purser-restoring)" ] || because 'the data is only half restored' || return
    read_series
    [ "$tag" != "$last_tag" ] || return 0
    remove_own_lock
    if ! with_volumes has_files; then
        list || return
        ! grep -q " seal .* $tag\$" "$work/list" || return 0
    fi
    at=$(date +%s)
    write_series
    with_volumes save restic_with_lock data --force && seal cold files
}

# Takes a path and folders.
is_inside() {
    path=$1
    shift
    for folder; do
        case $path/ in "$folder"/*) return 0 ;; esac
    done
    return 1
}

# Leaves each volume with nothing but the mark of a restore that has not ended, at which no service starts.
clear_for_restore() {
    for volume; do
        echo "$source" > "$volume/.purser-restoring" && sync -f "$volume" || because "$volume cannot be written" || return
    done
    find "$@" -mindepth 1 -type d ! -perm -700 -exec chmod u+rwx {} \;
    # Debian's BusyBox has no `-delete`.
    find "$@" -mindepth 1 -maxdepth 1 ! -name .purser-restoring ! -name lost+found -print0 | xargs -0 rm -rf
    ! has_files "$@" || because 'the volumes could not be emptied of an earlier attempt'
}

restore_folder() {
    restic restore --no-lock --quiet --sparse --include-xattr 'user.*' "$source:$1" --target "$1" && is_restored=yes
}

restore_postgres() {
    rm -f "$work/pipe"
    mkdir -p "$1" && mkfifo "$work/pipe" || because "$1 cannot be written" || return
    tar -x -o -C "$1" < "$work/pipe" 2> "$work/tar" &
    unpacker=$!
    output=$work/pipe
    restic dump --no-lock "$source" "$1/base.tar" || kill "$unpacker"
    output=
    wait "$unpacker" || { [ ! -s "$work/tar" ] && [ "$status" != 0 ]; } || because "$(head -n 1 "$work/tar")" || return
    [ "$status" = 0 ] || return
    chmod 700 "$1"
    is_restored=yes
}

# Takes a path of the snapshot, and the volumes.
restore_path() {
    saved_path=$1
    shift
    if is_inside "$saved_path" "$@"; then
        if [ "$source_method" = postgres ]; then restore_postgres "$saved_path"; else restore_folder "$saved_path"; fi
        return
    fi
    for inner; do
        ! is_inside "$inner" "$saved_path" || [ "$source_method" = postgres ] || restore_folder "$inner" || return
    done
}

restore_paths() {
    for each; do with_volumes restore_path "$each" || return; done
}

restore() {
    with_volumes require_disk || return
    if [ -z "$(with_volumes read_first .purser-restoring)" ]; then
        read_series
        [ "$origin" != "$source" ] || return 0
        # Only data that has its cold snapshot of this very move is replaced.
        ! with_volumes has_files || [ "$tag" = "$last_tag" ] || because 'the volumes hold other data, which is left as it is' || return
    fi
    with_volumes clear_for_restore && with_source_paths restore_paths || return
    [ -n "$is_restored" ] || because 'the snapshot has none of the folders that this service keeps' || return
    if [ -n "$PGDATA" ] && [ ! -e "$PGDATA/PG_VERSION" ] && with_volumes has_cluster; then
        because "the database in the snapshot is not at $PGDATA, where this image would make an empty one"
        return
    fi
    series=$(new_series) last_tag=${tag:--} origin=$source ancestors=$source_family
    with_volumes remove_each .purser-pruning
    with_volumes remove_each .purser-series
    write_series && with_volumes sync -f || because 'the volume cannot be written' || return
    with_volumes remove_each .purser-restoring
    with_volumes sync -f
}

has_cluster() {
    [ -n "$(find "$@" -maxdepth 4 -name PG_VERSION | head -n 1)" ]
}

# Takes the task, the mark for its lines and the launcher's process.
main() {
    # The app's own variables could send restic elsewhere.
    for name in $(env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p'); do
        case $name in PATH | PGDATA | POSTGRES_*) ;; *) unset "$name" ;; esac
    done
    home=/tmp/.purser work=/tmp/.purser/backup mark=$2 launcher=$3 PGDATA=${PGDATA%/}
    settings
    # With more threads restic needs more memory, and a container's share of the machine is small anyway.
    export GOMAXPROCS=2 GOMEMLIMIT=96MiB TMPDIR="$work" SSL_CERT_FILE=/.purser/authorities.pem
    cd / && mkdir -p "$work" && rm -f "$work/never" && mkfifo "$work/never" || exit
    exec 3<> "$work/never"
    if [ "$1" != take_on_time ]; then
        if "$1"; then say 'the task is done'; else say "the task failed: $reason"; fi
        exit
    fi
    # This process only waits, so that it is there to thaw the app if the one that works is killed.
    while true; do
        command eval '(mkdir -p "$work"; take_on_time)'
        thaw
        command eval 'say "the snapshot failed at $(date -u +%Y-%m-%dT%H:%M:%SZ): its process was killed"'
        read -r process < "$work/process" && kill "$process"
        pause $((every < 60 ? every : 60))
    done
}
