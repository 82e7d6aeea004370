#!/bin/sh
# Builds the tests' images from this machine's BusyBox, in the current folder. engine.sh runs it.
set -eu
mkdir -p image/bin image/etc image/tmp image/data image/var/cache/site
chmod 1777 image/tmp
cp /bin/busybox image/bin/
ldd /bin/busybox | grep -o '/[^ ]*' | xargs cp --dereference --parents --target-directory image
for program in $(busybox --list | grep -vx busybox); do
    ln -s busybox "image/bin/$program"
done
printf 'root:x:0:0::/:/bin/sh\nkeeper:x:70:71::/:/bin/sh\n' > image/etc/passwd
printf 'root:x:0:\nkeeper:x:71:\n' > image/etc/group

build() {
    name=$1
    shift
    tar --create --directory image . | podman import --quiet --change 'CMD ["sh"]' "$@" - "$name" > /dev/null
}

build docker.io/library/busybox:probe
build docker.io/library/busybox:probe-volume --change 'VOLUME /data'

# Like a database's image, it gives its VOLUME and one more folder to a user, and names no USER.
# Only the registry has it.
mkdir -p image/var/lib/keeper
echo seed > image/var/lib/keeper/seed
echo seed > image/data/seed
chown -R 70:71 image/data image/var/lib/keeper
build 127.0.0.1:5000/library/keeper:1 --change 'VOLUME /data'
podman push --quiet --tls-verify=false 127.0.0.1:5000/library/keeper:1
podman rmi 127.0.0.1:5000/library/keeper:1 > /dev/null
