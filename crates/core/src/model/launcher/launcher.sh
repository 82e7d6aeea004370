#!/bin/sh
# The launcher: a container's first process. It does what $PURSER_STEPS says, and ends by becoming the image's program.
# That variable holds calls of the functions below, with every argument in single quotes.
#
# Its own variables start with `purser_`, since any other may be the app's. Lines that hold only a comment are left
# out of the manifest, and so is indentation.
# shellcheck disable=SC2317,SC2329
purser_home=/tmp/.purser
purser_files=$purser_home/files
purser_port=
purser_path=$PATH
purser_umask=$(umask)
purser_variables=
purser_is_awaited=
purser_env_options=
purser_backup=

fail() {
    printf 'purser: %s\n' "$*" >&2
    exit 1
}

# Whether a path lies in a volume inside a carried folder. The steps define it anew if there is such a volume.
is_hidden() {
    return 1
}

# Carried files are first written under $purser_files, since /tmp is the one place that every user can write to.
folder() {
    is_hidden "$1" || [ -d "$purser_files$1" ] || mkdir -p "$purser_files$1" || fail "cannot store $1"
}
file() {
    folder "${1%/*}"
    purser_file=$purser_files$1
    ! is_hidden "$1" || purser_file=$purser_home/hidden
    true > "$purser_file" || fail "cannot store $1"
}
text() {
    printf %s "$1" >> "$purser_file" || fail "cannot write $purser_file"
}
secret() {
    text "$1"
}
bytes() {
    printf %s "$1" | base64 -d >> "$purser_file" || fail "cannot write $purser_file"
}
mode() {
    chmod "$1" "$purser_file" || fail "cannot set the mode of $purser_file"
}

copy() {
    if [ -d "$purser_files$1" ]; then
        mkdir -p "$1" && cp -R "$purser_files$1/." "$1"
    else
        mkdir -p "${1%/*}" && cp "$purser_files$1" "$1"
    fi || fail "cannot write $1 as the user $(id -u)"
}

# Node.js and Python look for a file's neighbours beside the target of its link, so this puts links to them there.
mirror() {
    ln -s "$1"/* "$purser_files$1/" 2> /dev/null
}

# Takes a volume and the files that go into it. They are copies, since a later release may have no launcher. A file
# that is not listed as one of the last start's is the app's data, so it is moved aside and never replaced.
install() {
    purser_list=$1/.purser-files
    shift
    [ ! -f "$purser_list" ] || while IFS= read -r purser_file; do rm -f "$purser_file"; done < "$purser_list"
    true > "$purser_list" || fail "cannot write $purser_list"
    for purser_file; do
        [ ! -e "$purser_file" ] || mv "$purser_file" "$purser_file.before-purser-$(date +%s)" ||
            fail "cannot move $purser_file aside"
        case $purser_file in
            *[[:cntrl:]]*) ;;
            *) printf '%s\n' "$purser_file" >> "$purser_list" ;;
        esac
        copy "$purser_file"
    done
}

# Docker fills a new volume from the image, and a provider does not. The mark outlasts a copy that is cut short.
seed() {
    [ -d "/.purser/seeds$1" ] || return 0
    [ -e "$1/.purser-filling" ] || [ -z "$(ls -A "$1")" ] || return 0
    { true > "$1/.purser-filling" && cp -Rf "/.purser/seeds$1/." "$1" && rm "$1/.purser-filling"; } ||
        fail "cannot fill the volume $1 from the image"
}

enter() {
    [ -d "$1" ] || mkdir -p "$1" 2> /dev/null
    if [ ! -d "$1" ]; then
        printf 'purser: the image has no folder %s, so an empty one stands in for it\n' "$1"
        folder "$1"
        set -- "$purser_files$1"
    fi
    cd "$1" || fail "cannot enter $1"
    unset OLDPWD
}

# Takes a task of backup.sh, which the steps have put into $purser_backup if this service is backed up.
back_up() {
    [ -n "$purser_backup" ] || return 0
    printf '%s\n' "$purser_backup" | /.purser/bin/sh -s "$1" "$purser_mark" $$ 2> /dev/null &
}

# The file is emptied first, which tells a snapshot that the freeze did not last.
thaw() {
    [ -s "$purser_home/frozen" ] || return 0
    true > "$purser_home/frozen"
    kill -s CONT -- -1 2> /dev/null
}

# Gives restic a moment to take its lock out of the repository.
end_backup() {
    [ -s "$purser_home/backup/process" ] && read -r purser_process < "$purser_home/backup/process" || return 0
    thaw
    kill -s TERM -- -1 2> /dev/null
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        [ ! -e "/proc/$purser_process/exe" ] || sleep 0.3
    done
}

require_whole() {
    for purser_volume; do
        [ ! -e "$purser_volume/.purser-restoring" ] || fail "$purser_volume is only half restored, so nothing is started on it"
    done
}

# Runs nothing until the container is stopped, and passes the health check meanwhile.
idle() {
    trap 'end_backup; exit 0' HUP INT QUIT TERM WINCH
    true > "$purser_home/idle"
    while true; do
        sleep 3600 &
        wait $!
        [ $? != 127 ] || fail 'the image has no sleep'
    done
}

# Takes the lease whose address the app is given. A restore starts this manifest in another, whose id is in the
# container's name. Podman puts that name in /etc/hosts, and Docker's DNS gives it.
require_lease() {
    purser_names=
    while read -r purser_address purser_name; do
        purser_names="$purser_names $purser_name" purser_own=${purser_address:-$purser_own}
    done 2> /dev/null < /etc/hosts
    case $purser_names in
        *fred-*) ;;
        *) purser_names=$({ RES_OPTIONS='timeout:1 attempts:1' getent -s dns hosts "$purser_own" || nslookup "$purser_own"; } 2> /dev/null) ;;
    esac
    case $purser_names in
        *"fred-$1-"*) ;;
        *fred-????????-????-????-????-????????????-*)
            echo 'purser: this service is held until it has the address of its new lease'
            idle
            ;;
    esac
}

# Whether the launcher at this host says that its job has failed.
has_failed() {
    if command -v bash > /dev/null; then
        bash -c 'exec 3<> "/dev/tcp/$0/$1"' "$1" "$purser_port" 2> /dev/null
    elif command -v nc > /dev/null; then
        nc -w 5 "$1" "$purser_port" < /dev/null > /dev/null 2>&1
    else
        fail "the image has neither bash nor nc, so it cannot ask $1 about its job"
    fi
}

# A provider shows no log of a release that fails. So after a failed job the container stays up and looks healthy, and
# purser reads the log and undoes the release. The services that wait are started then, and an open port stops them.
announce_failure() {
    if command -v perl > /dev/null; then
        perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalPort => shift, Listen => 99) or die; $s->accept while 1' \
            "$purser_port" &
    else
        nc -ll -p "$purser_port" -e true &
    fi
    for _ in 1 2 3 4 5; do
        sleep 1
        ! has_failed 127.0.0.1 || return 0
    done
    # The provider then holds back the services that wait.
    exit 1
}

# Takes the job's name, how often to try, the mark for its failure, and the function that becomes it.
run_job() {
    purser_job=$1 purser_attempts=$2 purser_mark=$3
    shift 3
    while true; do
        printf 'purser: the job %s starts\n' "$purser_job"
        "$@" &
        trap 'kill $!; wait $!; exit 143' HUP INT QUIT TERM WINCH
        wait $!
        purser_status=$?
        trap - HUP INT QUIT TERM WINCH
        [ "$purser_status" != 0 ] || break
        purser_attempts=$((purser_attempts - 1))
        if [ "$purser_attempts" = 0 ]; then
            # Nothing that the job has left running may push the next line out of the log's end.
            kill -s KILL -- -1 2> /dev/null
            sleep 1
            printf 'purser: the job %s failed with status %s [%s]\n' "$purser_job" "$purser_status" "$purser_mark"
            [ -z "$purser_is_awaited" ] || announce_failure
            idle
        fi
        sleep 3
    done
    printf 'purser: the job %s is done\n' "$purser_job"
}

# Takes a service with jobs, and the mark for its own line.
await() {
    has_failed "$1" || return 0
    printf 'purser: not started, because a job in %s has failed [%s]\n' "$1" "$2"
    idle
}

# Takes a reason why the service's size does not suit it. As after a failed job, the container stays up to tell of it.
refuse() {
    printf 'purser: not started, because %s [%s]\n' "$1" "$purser_mark"
    (announce_failure) 2> /dev/null
    idle
}

# Takes a service that may have refused. An image that cannot ask starts all the same.
await_consent() {
    (has_failed "$1") 2> /dev/null || return 0
    printf 'purser: not started, because %s has not\n' "$1"
    idle
}

require_disk() {
    for purser_volume; do
        purser_kind=
        while read -r _ purser_folder purser_type _; do
            [ "$purser_folder" != "$purser_volume" ] || purser_kind=$purser_type
        done < /proc/mounts
        [ "$purser_kind" != tmpfs ] || refuse 'its size has no disk'
    done
}

# Takes the least number of bytes. A limit of more digits than a shell can compare is none.
require_memory() {
    for purser_file in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
        read -r purser_limit 2> /dev/null < "$purser_file" || continue
        ! [ "$purser_limit" -lt "$1" ] 2> /dev/null || refuse 'its size has too little memory'
    done
}

# Becomes this program, with the image's own PATH and umask.
become() {
    [ $# != 0 ] || fail 'the image names no program, so give the service a command'
    # shellcheck disable=SC2034
    purser_env=$(command -v env)
    PATH=$purser_path
    umask "$purser_umask"
    # A BusyBox shell may prefer its own applet to the image's program of that name.
    case $(command -v -- "$1") in
        */*) ;;
        *)
            purser_folders=$PATH:
            while [ -n "$purser_folders" ] && [ ! -x "${purser_folders%%:*}/$1" ]; do
                purser_folders=${purser_folders#*:}
            done
            purser_program=${purser_folders:+${purser_folders%%:*}/}$1
            shift
            set -- "$purser_program" "$@"
            ;;
    esac
    # A shell drops variables such as `a.b`, and changes some of its own.
    [ -z "$purser_variables$purser_env_options" ] ||
        eval "set -- \"\$purser_env\" $purser_env_options -- $purser_variables \"\$@\""
    exec "$@"
}

start() {
    printf '%s\n' "$PWD" > "$purser_home/started"
    become "$@"
}

PATH=/.purser/bin:/usr/sbin:/usr/bin:/sbin:/bin:$PATH
umask 022
# An image may declare /tmp as a volume, which then has the last release's marks.
[ ! -e "$purser_home/check" ] || rm -rf "$purser_home"
mkdir -p "$purser_files" || fail 'the image has no /tmp that its user can write to'
# A service's health check runs through this file.
# shellcheck disable=SC2016
printf '%s\n' "[ ! -e $purser_home/idle ] && [ ! -s $purser_home/frozen ] || exit 0" \
    "IFS= read -r purser_folder < $purser_home/started && cd \"\$purser_folder\" || exit 1" \
    "trap '[ \$? != 0 ] || true > $purser_home/healthy' EXIT" \
    '[ $# = 0 ] || (exec "$@")' > "$purser_home/check.new"
mv "$purser_home/check.new" "$purser_home/check"
eval "$PURSER_STEPS"
