#!/bin/sh
# The part of the launcher that starts a program again when it dies, so that the provider counts no failure.
#
# An app can use up the container's processes, and a shell ends when it cannot start one. So while the program lives,
# this only waits.
# shellcheck disable=SC2317,SC2329,SC2154,SC2034

# Nothing but the engine can send a signal here, and it sends only the one that stops the container.
forward() {
    purser_is_stopping=yes
    purser_was_interrupted=yes
    # A shell's background child ignores these two until it asks for them, and only GNU's env can undo that.
    while read -r purser_field purser_ignored; do
        case $1$purser_field$purser_ignored in
            INTSigIgn:*[2367abef] | QUITSigIgn:*[4567cdef]) set -- TERM ;;
        esac
    done 2> /dev/null < "/proc/$purser_child/status"
    kill -s "$1" "$purser_child" 2> /dev/null
}

wait_for_child() {
    purser_was_interrupted=yes
    while [ -n "$purser_was_interrupted" ]; do
        purser_was_interrupted=
        wait "$purser_child"
        purser_status=$?
    done
}

# Takes what shows a good start, which is `check` or `time`, the mark for its lines, and the program.
supervise() {
    purser_proof=$1 purser_mark=$2
    shift 2
    purser_restarts=0 purser_streak=0 purser_is_stopping='' purser_has_started_well='' purser_child=none
    ! env --default-signal=INT true 2> /dev/null || purser_env_options=--default-signal=INT,QUIT
    for purser_signal in HUP INT QUIT TERM USR1 USR2 WINCH; do
        # shellcheck disable=SC2064
        trap "forward $purser_signal" "$purser_signal"
    done
    while [ -z "$purser_is_stopping" ]; do
        # PostgreSQL will not start if its last process id belongs to some other process by now.
        [ -z "$PGDATA" ] || rm -f "$PGDATA/postmaster.pid" 2> /dev/null
        IFS=. read -r purser_began purser_rest < /proc/uptime
        start "$@" &
        purser_child=$!
        wait_for_child
        [ -z "$purser_is_stopping" ] || exit "$purser_status"
        IFS=. read -r purser_ended purser_rest < /proc/uptime
        purser_life=$((purser_ended - purser_began))
        case $purser_proof in
            check) [ ! -e "$purser_home/healthy" ] || purser_has_started_well=yes ;;
            time) [ "$purser_life" -le 5 ] || purser_has_started_well=yes ;;
        esac
        # A release that cannot start must fail, so that the provider goes back to the one before.
        [ -n "$purser_has_started_well" ] || exit "$purser_status"
        kill -s KILL -- -1 2> /dev/null
        wait
        [ "$purser_life" -lt 10 ] || purser_streak=0
        purser_streak=$((purser_streak + 1))
        purser_restarts=$((purser_restarts + 1))
        purser_line="purser: restart $purser_restarts ($purser_streak in a row), after status $purser_status at $(date -u +%Y-%m-%dT%H:%M:%SZ) [$purser_mark]"
        printf '%s\n' "$purser_line"
        sleep $((purser_streak < 30 ? purser_streak : 30)) &
        purser_child=$!
        wait_for_child
        # The line is said again now and then, since a provider shows only the end of a log.
        (sleep 60 && while printf '%s\n' "$purser_line"; do sleep 600 || exit; done) &
    done
    exit 0
}
