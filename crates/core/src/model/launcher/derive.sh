#!/bin/sh
# The one step of a derived image's build. BusyBox runs it as root. Its arguments come in threes: what to make, where,
# and one more word for it.
set -eu
/.purser/busybox mkdir -p /.purser/bin /tmp
/.purser/busybox --install -s /.purser/bin
PATH=/.purser/bin
chmod 1777 /tmp

while [ $# != 0 ]; do
    mkdir -p "${2%/*}/"
    case $1 in
        link)
            rm -rf "$2"
            ln -s "/tmp/.purser/files$2" "$2"
            ;;
        # Nothing in /tmp can be executed, so a shell script is read from there by one in the image.
        script)
            rm -rf "$2"
            printf '%s\n' "$3" > "$2"
            chmod 755 "$2"
            ;;
        # A tmpfs belongs to root, and takes the mode of the folder that it covers.
        open)
            mkdir -p "$2"
            chmod 1777 "$2"
            ;;
        # A provider runs an image with no user as the owner of all its volumes, so a new one gets the others' owner.
        volume)
            mkdir -p "$2"
            if [ -n "$(ls -A "$2")" ]; then
                mkdir -p "/.purser/seeds${2%/*}"
                cp -a "$2/." "/.purser/seeds$2"
            fi
            [ -z "$3" ] || chown "$(stat -c %u:%g "$3" 2> /dev/null || echo 0:0)" "$2"
            ;;
    esac
    shift 3
done
