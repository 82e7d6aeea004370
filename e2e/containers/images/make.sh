#!/bin/sh
# Makes the tests' images from Debian's packages, in the current folder. install.sh runs it.
# It leaves `hub`, the storage of a registry that stands in for docker.io, and `probe.tar`, which each engine imports.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
umask 022
mkdir work
cd work

# These only serve installing, or features that no test uses.
unwanted='debconf|dpkg|ucf|usrmerge|adduser|passwd|init-system-helpers|perl|perl-modules.*|lib.*perl.*|locales|libc-l10n|libllvm.*|libz3.*'
unwanted="$unwanted|iproute2|libbpf1|libelf1|libpam-modules.*|postgresql-(client-)?common|ssl-cert|openssl|libjs-.*"
unwanted="$unwanted|python3-lib2to3|python3-distutils|python3-setuptools"

# Usage: unpack TREE PACKAGE...
# Unpacks packages with all that they depend on, except what the tree `debian` has. Their own scripts do not run.
unpack() {
    tree=$1
    shift
    touch debian.list
    apt-get -o Dir::State::status=/dev/null -o Dir::Cache::pkgcache= --simulate --no-install-recommends install "$@" |
        awk '/^Inst/ {print $2}' | grep -vxE "$unwanted" | grep -vxFf debian.list > packages
    mv packages "$tree.list"
    mkdir -p "$tree.packages" "$tree/usr/bin" "$tree/usr/sbin" "$tree/usr/lib" "$tree/usr/lib64"
    (cd "$tree.packages" && xargs apt-get -o APT::Sandbox::User=root download -qq) < "$tree.list"
    ln -s usr/bin usr/sbin usr/lib usr/lib64 "$tree"
    for package in "$tree.packages"/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory "$tree"
    done
    (cd "$tree/usr" && rm -rf share/doc share/man share/info share/locale share/lintian share/zoneinfo/right \
        share/zoneinfo/posix lib/*/gconv lib/postgresql/15/lib/bitcode lib/postgresql/15/lib/llvmjit*)
    [ "$tree" = debian ] || rm "$tree/bin" "$tree/sbin" "$tree/lib" "$tree/lib64"
}

# Usage: add_user TREE NAME ID HOME
add_user() {
    mkdir -p "$1/etc"
    printf 'root:x:0:0:root:/root:/bin/sh\nwww-data:x:33:33::/var/www:/bin/false\nnobody:x:65534:65534::/:/bin/false\n' > "$1/etc/passwd"
    printf 'root:x:0:\nwww-data:x:33:\nnogroup:x:65534:\n' > "$1/etc/group"
    echo "$2:x:$3:$3::$4:/bin/sh" >> "$1/etc/passwd"
    echo "$2:x:$3:" >> "$1/etc/group"
}

unpack debian base-files bash dash coreutils grep sed findutils mawk tar gzip util-linux libc-bin hostname perl-base
add_user debian daemon 1 /usr/sbin
ln -s mawk debian/usr/bin/awk
cp debian/usr/share/libc-bin/nsswitch.conf debian/etc
rm -rf debian/var/run debian/var/lock
mkdir -p debian/usr/local/bin debian/opt debian/srv debian/mnt
install -d -m 1777 debian/run/lock
ln -s /run debian/var/run
ln -s /run/lock debian/var/lock

unpack python gunicorn python3-flask python3-psycopg2
mkdir -p python/usr/local/bin
ln -s /usr/bin/python3 python/usr/local/bin/python3
ln -s /usr/bin/python3 python/usr/local/bin/python

unpack nginx nginx gettext-base
add_user nginx nginx 101 /nonexistent
rm -r nginx/etc/nginx/sites-* nginx/var/lib/nginx
mkdir -p nginx/var/cache/nginx nginx/var/log/nginx nginx/docker-entrypoint.d
# Debian's build keeps its temporary files in the one folder, and the official image's in the other.
ln -s /var/cache/nginx nginx/var/lib/nginx
ln -s /dev/stdout nginx/var/log/nginx/access.log
ln -s /dev/stderr nginx/var/log/nginx/error.log
install -m 644 "$here/nginx.conf" nginx/etc/nginx/nginx.conf
echo 'server { listen 80; root /usr/share/nginx/html; }' > nginx/etc/nginx/conf.d/default.conf
install "$here/nginx-entrypoint.sh" nginx/docker-entrypoint.sh

unpack postgres postgresql-15
add_user postgres postgres 999 /var/lib/postgresql
mkdir postgres/docker-entrypoint-initdb.d
install -d -o 999 -g 999 -m 1777 postgres/var/lib/postgresql postgres/var/lib/postgresql/data
install -d -o 999 -g 999 -m 3777 postgres/run/postgresql
echo "listen_addresses = '*'" >> postgres/usr/share/postgresql/15/postgresql.conf.sample
install -D "$here/postgres-entrypoint.sh" postgres/usr/local/bin/docker-entrypoint.sh

# As in the official image, each applet is a hard link, so that `bin/busybox` is not the archive's first of them.
apt-get -o APT::Sandbox::User=root download -qq busybox-static
dpkg-deb --extract busybox-static_*.deb busybox
rm -r busybox/usr
for applet in $(busybox/bin/busybox --list | grep -vx busybox); do ln busybox/bin/busybox "busybox/bin/$applet"; done
add_user busybox daemon 1 /usr/sbin
install -d -m 1777 busybox/tmp

install -D busybox/bin/busybox no-shell/httpd
mkdir no-shell/www
echo 'no shell here' > no-shell/www/index.html

# The static BusyBox crashes when it resolves a name, so this one has the machine's, with its libraries.
mkdir -p probe/bin probe/etc probe/data probe/var/cache/site
install -d -m 1777 probe/tmp probe/var/tmp
cp /bin/busybox probe/bin/
ldd /bin/busybox | grep -o '/[^ ]*' | xargs cp --dereference --parents --target-directory probe
for applet in $(/bin/busybox --list | grep -vx busybox); do ln -s busybox "probe/bin/$applet"; done
printf 'root:x:0:0::/:/bin/sh\nkeeper:x:70:71::/:/bin/sh\n' > probe/etc/passwd
printf 'root:x:0:\nkeeper:x:71:\n' > probe/etc/group
tar --create --file ../probe.tar --directory probe .

cp -a probe keeper
mkdir -p keeper/var/lib/keeper
echo seed | tee keeper/var/lib/keeper/seed > keeper/data/seed
chown -R 70:71 keeper/data keeper/var/lib/keeper

install -D ../../storage/restic restic/usr/bin/restic
# Unlike the official build, conda-forge's needs the loader. So among these images, only those with glibc can be backed up.
cp --dereference --parents --target-directory restic /lib64/ld-linux-x86-64.so.2
install -D -m 644 /dev/null restic/etc/ssl/certs/ca-certificates.crt
install -d -m 1777 restic/tmp

install -D ../../storage/rclone rclone/usr/local/bin/rclone

mkdir context
for tree in debian python nginx postgres busybox no-shell keeper restic rclone; do
    tar --create --sort=name --numeric-owner --file "context/$tree.tar" --directory $tree .
done
unshare --net --pid --fork --mount-proc --kill-child "$here/publish.sh"
cd ..
rm -r work
