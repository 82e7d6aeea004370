#!/bin/sh
# Usage: serve.sh FOLDER IMAGES
# Starts two registries, which stand in for docker.io and ghcr.io, and returns once they listen. The first starts with
# a copy of the storage in IMAGES. Anyone may pull, and pushing needs a login: see tokens.py.
#
# Run it in namespaces of their own, with `hosts` as /etc/hosts: only the end of those stops the servers.
# Clients must trust FOLDER/authority.pem. FOLDER/NAME is a registry's storage, and FOLDER/NAME.log lists its requests.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1/ghcr.io"
cd "$1"
cp -R --link "$2" docker.io 2> /dev/null || cp -RT "$2" docker.io

certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "$@" 2> /dev/null
}
certificate -keyout authority.key -out authority.pem -subj /CN=authority
certificate -keyout server.key -out server.pem -subj /CN=registries -CA authority.pem -CAkey authority.key \
    -addext basicConstraints=CA:FALSE -addext 'subjectAltName=DNS:docker.io,DNS:*.docker.io,DNS:ghcr.io'
openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout tokens.key -out tokens.pem -subj /CN=tokens 2> /dev/null

# Usage: registry NAME ADDRESS ISSUER
registry() {
    cat > "$1.yml" << END
version: 0.1
log: {level: error}
storage: {filesystem: {rootdirectory: "$PWD/$1"}}
http: {addr: "$2:443", tls: {certificate: server.pem, key: server.key}}
auth: {token: {realm: "https://$3:8443/token", service: $1, issuer: tokens, rootcertbundle: tokens.pem}}
END
    "$here/../../target/e2e/registry/docker-registry" serve "$1.yml" > "$1.log" 2>&1 &
}
registry docker.io 127.0.0.2 auth.docker.io
hub=$!
registry ghcr.io 127.0.0.3 ghcr.io
other=$!
python3 -B "$here/tokens.py" > tokens.log 2>&1 &
until [ "$(ss --listening --tcp --numeric | grep -c '127\.0\.0\.[23]:')" = 3 ]; do
    kill -0 $hub && kill -0 $other && kill -0 $! || exit 1
    sleep 0.1
done
