#!/bin/sh
# The part of the launcher that starts a program again when it dies, so that the provider counts no failure.
#
# An app can use up the container's processes, and a shell ends when it cannot start one. So while the program lives,
# this only waits.
# shellcheck disable=SC2317,SC2329,SC2154,SC2034

# A signal that is not one for stopping may only ask the program to reload.
forward() {
    case $1 in
        INT | QUIT | TERM | "$purser_stop_signal") purser_is_stopping=yes ;;
    esac
    purser_was_interrupted=yes
    [ -z "$purser_is_stopping" ] || thaw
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

# A new container would not have these, and many programs will not start while they are there.
remove_leftovers() {
    find "$@" \( -type s -o -name '*.pid' \) -exec rm -f {} + 2> /dev/null
}

# Takes the program. The steps have set the mark for its lines, the image's stop signal, the folders in memory, whether
# it may end for good or is never restarted, and how many seconds make a good start before an exit and before a kill.
# With a health check, those two are empty.
supervise() {
    purser_restarts=0 purser_streak=0 purser_is_stopping='' purser_has_started_well='' purser_child=none
    ! env --default-signal=INT true 2> /dev/null || purser_env_options=--default-signal=INT,QUIT
    for purser_signal in HUP INT QUIT TERM USR1 USR2 WINCH "$purser_stop_signal"; do
        # shellcheck disable=SC2064
        command trap "forward $purser_signal" "$purser_signal" 2> /dev/null
    done
    while [ -z "$purser_is_stopping" ]; do
        # PostgreSQL will not start if its last process id belongs to some other process by now.
        [ -z "$PGDATA" ] || rm -f "$PGDATA/postmaster.pid" 2> /dev/null
        IFS=. read -r purser_began purser_rest < /proc/uptime
        back_up take_on_time
        start "$@" &
        purser_child=$!
        wait_for_child
        if [ -n "$purser_is_stopping$purser_runs_once" ]; then
            end_backup
            exit "$purser_status"
        fi
        IFS=. read -r purser_ended purser_rest < /proc/uptime
        purser_life=$((purser_ended - purser_began))
        if [ -z "$purser_exit_seconds" ]; then
            [ ! -e "$purser_home/healthy" ] || purser_has_started_well=yes
        elif [ "$purser_life" -gt $((purser_status > 128 ? purser_kill_seconds : purser_exit_seconds)) ]; then
            purser_has_started_well=yes
        fi
        # A release that cannot start must fail, so that the provider goes back to the one before.
        [ -n "$purser_has_started_well" ] || exit "$purser_status"
        kill -s KILL -- -1 2> /dev/null
        wait
        thaw
        if [ "$purser_status$purser_may_end" = 0yes ]; then
            back_up take_on_time
            idle
        fi
        eval "remove_leftovers $purser_memory"
        [ "$purser_life" -lt 60 ] || purser_streak=0
        purser_streak=$((purser_streak + 1))
        purser_restarts=$((purser_restarts + 1))
        purser_line="purser: restart $purser_restarts ($purser_streak in a row), after $purser_life s and status $purser_status at $(date -u +%Y-%m-%dT%H:%M:%SZ) [$purser_mark]"
        printf '%s\n' "$purser_line"
        sleep $((purser_streak < 30 ? purser_streak : 30)) &
        purser_child=$!
        wait_for_child
        # The line is said again now and then, since a provider shows only the end of a log.
        (sleep 60 && while printf '%s\n' "$purser_line"; do sleep 600 || exit; done) &
    done
    exit 0
}
