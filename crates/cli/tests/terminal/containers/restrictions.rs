//! What a container finds under Fred's restrictions. The expected values are Docker's, with Fred's options.

use serde_json::json;

use super::{SERVE, engine::Engine, site};

fn a_container_finds_the_same_folders_and_arguments_on_either_engine(engine: &Engine) {
    let tenant = engine.user();
    let folders = "/tmp /run /run/secrets /absent/folder /var/cache/site /data";
    let script = format!(
        "exec > /tmp/index.html; echo $0 $# $(id -u):$(id -g) $(id -G); stat -c '%n %a %u' {folders}
        cp /bin/busybox /tmp/true; /tmp/true 2> /dev/null || echo noexec; ls -A /data /var/lib/keeper"
    );
    let more = json!({
        "image": "keeper:1", "size": "docker-small", "tmpfs": ["/run/secrets", "/absent/folder", "/var/cache/site"],
        "command": ["/bin/sh", "-c", format!("{script}; {SERVE}")],
    });
    site(&tenant, "", more);
    let expected = "/bin/sh 0 70:71 71\n/tmp 1777 0\n/run 1777 0\n/run/secrets 1777 0\n/absent/folder 1777 0\n\
        /var/cache/site 755 0\n/data 700 70\nnoexec\n/data:\n\n/var/lib/keeper:\nseed";
    assert_eq!(engine.page(&tenant.up("site.json")), expected);
}

fn an_image_with_no_shell_and_no_users_runs_its_entrypoint(engine: &Engine) {
    let tenant = engine.developer();
    assert_eq!(engine.page(&tenant.up("--image no-shell:1 --port 80 --name bare")), "no shell here");
}

on_each_engine!(
    a_container_finds_the_same_folders_and_arguments_on_either_engine,
    an_image_with_no_shell_and_no_users_runs_its_entrypoint,
);
