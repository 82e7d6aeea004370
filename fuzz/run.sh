#!/bin/sh
# Usage: fuzz/run.sh [SECONDS [TARGET...]]. Needs stable Rust, a C++ compiler and python3.
# Each target's corpus and failing inputs stay in target/fuzz/TARGET.
set -eu
cd "$(dirname "$0")/.."
seconds=${1:-180}
[ $# -eq 0 ] || shift
[ $# -gt 0 ] || set -- interpolation compose durations images amounts accounts builds layers logs manifests \
    frames claude codex acp

# Naming the target keeps the instrumentation out of build scripts.
host=$(rustc --print host-tuple)
RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares" \
    cargo build --package purser-fuzz --features targets --profile simulation --target "$host" --target-dir target/fuzz

# What an agent wrote in each of its recordings.
recordings() {
    for file in crates/service/tests/transcripts/"$1"/*.jsonl; do
        python3 -c 'import json, sys
for line in map(json.loads, sys.stdin):
    if line["direction"] == "from_cli":
        print(json.dumps(line["message"]).replace("req-1", "initialize"))' < "$file" > "$corpus/${file##*/}"
    done
}

samples() {
    for sample in "$@"; do
        printf '%b' "$sample" > "$corpus/$(printf %s "$sample" | cksum | tr ' ' -)"
    done
}

# `interpolation` and `builds` write files for each input, which is slow on a disk.
[ ! -d /dev/shm ] || export TMPDIR=/dev/shm
status=0
for target in "$@"; do
    folder=target/fuzz/$target
    corpus=$folder/corpus
    mkdir -p "$corpus"
    length=300
    case $target in
        interpolation)
            source=crates/compose/src/variables
            samples "a\$S \${E:-\${N+x}} \$\$ \${U?why}" "export A='x' # y\nB=\"\$S\n\"\nCOSMOS_MNEMONIC" ;;
        compose)
            source=crates/compose/src length=4096
            for file in examples/*/compose.yaml examples/hello.json; do
                sed -E "/^ *#/d; s/[\$]\{[A-Z_]+:[?][^}]*\}/\$S/" "$file" > "$corpus/$(echo "$file" | tr / -)"
            done
            for repository in 's3:https://a.example/b' 'sftp://a@[2001:db8::1]:23//b' 'rclone::webdav:a'; do
                samples "x-purser: {backup: {repository: '$repository'}}\nservices: {a: {image: a}}"
            done ;;
        durations)
            source=crates/protocol/src/manifest/duration.rs length=64
            samples 1m2.5s -.5ms '3 days' PT5M ;;
        images)
            source=crates/protocol/src/manifest/image.rs
            samples nginx:1.27 '[::1]:5000/a/b' "ghcr.io/a/b@sha256:$(printf %064d 0)" ;;
        amounts)
            source=crates/core/src/model/denoms.rs
            samples '2.5 PWR' 1.05umfx "$(printf %0100d 0 | tr 0 9)" ;;
        accounts)
            source=crates/protocol/src/account.rs
            samples staging "\0001$(printf %032d 7)ci manifest19rl4cm2hmr8afy4kldpxz3fka4jguq0aaz02ta chain-1" ;;
        builds)
            source=crates/images/src/context length=600
            samples 'FROM a\nCOPY ["app.py", "/"]\nADD --chown=1 src/*.log \\\n /\nEXPOSE 80\n---\n**/*.log\n!src/[a-c].*' \
                '# escape=`\nFROM a\nRUN --mount=type=bind,source=src <<E\nCOPY . .\nE\nCOPY a* /' ;;
        layers)
            source=crates/images/src/scan length=8192
            samples 'app/.env\nA=1' 'id_rsa\n-----BEGIN PRIVATE KEY-----\n'
            { echo a.tgz; tar -cz -C examples hello.json; } > "$corpus/nested"
            { echo a.zip; python3 -m zipfile -c /dev/stdout examples/hello.json; } | cat > "$corpus/zip"
            tar -c -b 1 -C examples hello.json > "$corpus/layer" ;;
        logs)
            source=crates/core/src/model/launcher length=1024
            for said in 'the job a failed with status 1' "the task failed: \$S" \
                "the snapshot failed at 2026-01-01T00:00:00Z: \$S" \
                'restart 4 (1 in a row), after 8 s and status 137 at 2026-01-01T00:00:00Z'; do
                samples "token=\$S\npurser: $said [aaaaaaaaaaaa]"
            done ;;
        manifests)
            source=crates/core/src/model length=2048
            fit='"args":[],"fit":{"entrypoint":[],"command":["a"],"env":{},"working_dir":"/","port":1,"uses_busybox":false,'
            fit=$fit'"added_volumes":[],"placement":{"tmpfs":[],"copies":[],"installs":{},"hiding_volumes":[],"mirrors":[]}}'
            values='"secrets":{"A":"b"},"texts":[{"service":"app","place":"/image","parts":["a","A",""]}]'
            samples '{"services":{"a":{"image":"a","env":{"PURSER_LAUNCHED":"{\\"version\\":1}"},"labels":{}}}}' \
                "$(printf '{"version":1,%s}\n' '"files":{"/a":{}},"jobs":[{"name":"a"}]' "$fit" "$values")" ;;
        frames)
            source=crates/relay/src/wire length=1024
            key=$(printf %043d 0 | tr 0 A)
            samples '\02\0\0\0\01data' '\05\0\0\0\01{"method":"GET","path":"/","once":"a"}' "N$key$key" \
                "purser:#pair=1.AAAAAAAAAAAAAAAAAAAAAA.$key.$key.https://relay.example.com/a" ;;
        claude | codex | acp)
            source=crates/service/src/agent length=32768
            recordings "$(echo "$target" | sed s/acp/gemini/)" ;;
        *)
            echo "there is no target $target" >&2
            exit 2 ;;
    esac
    # The words that a parser looks for are the short strings in its source.
    { grep -rhoE '"[A-Za-z0-9_/.:-]{1,40}"' $source | sort -u; echo "\"\$S\""; } > "$folder/dictionary"
    echo "== $target"
    PURSER_FUZZ_TARGET=$target "target/fuzz/$host/simulation/purser-fuzz" "$corpus" -dict="$folder/dictionary" \
        -artifact_prefix="$folder/" -max_total_time="$seconds" -max_len=$length -timeout=5 -rss_limit_mb=1024 \
        -verbosity=0 -print_funcs=0 -print_final_stats=1 || status=1
done
exit $status
