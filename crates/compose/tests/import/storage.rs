//! Volumes, bind mounts, tmpfs, secrets and configs.

use serde_json::json;

use crate::folder::{Folder, Import, compose, files, web};

fn mounting(mount: &str) -> Import {
    let text = format!(
        "services: {{web: {{image: app, volumes: [{mount}]}}}}\n\
         volumes: {{v: , far: {{external: true}}, nfs: {{driver_opts: {{a: b}}}}}}"
    );
    files(&[("compose.yaml", &text), ("full/file", ""), ("Caddyfile", ""), ("data/file", "")])
}

#[test]
fn a_volume_is_a_path_that_must_persist_and_no_risk_by_itself() {
    for mount in
        ["v:/srv/x/", "/srv//x", "'v:/srv/x:rw,z'", "{type: volume, source: v, target: /srv/x, volume: {nocopy: true}}"]
    {
        let import = mounting(mount).says("note", "VOLUME").hides("Risk");
        assert_eq!(import.web()["volumes"], json!(["/srv/x"]), "{mount}");
        assert!(!import.0.spec.unwrap().manifest_json(None).contains("/srv"));
    }
}

#[test]
fn a_bind_mount_of_data_becomes_an_empty_volume() {
    for mount in [
        "./data:/app/x",
        "./full:/var/lib/x",
        "./absent:/config",
        "~/x:/data",
        r"'C:\x:/data'",
        "{type: bind, source: x, target: /data}",
    ] {
        assert_eq!(
            mounting(mount).says("warning", "an empty volume").web()["volumes"].as_array().unwrap().len(),
            1,
            "{mount}"
        );
    }
    mounting("./data:/data").says("warning", "what it holds now is not uploaded");
}

#[test]
fn a_mount_that_brings_something_in_is_refused() {
    for (mount, cause) in [
        (".:/data", "code or configuration"),
        ("./full:/x", "code or configuration"),
        ("./Caddyfile:/x/Caddyfile", "code or configuration"),
        ("./absent:/etc/app", "code or configuration"),
        ("./absent:/usr/share/nginx/html", "code or configuration"),
        ("./db:/docker-entrypoint-initdb.d/", "code or configuration"),
        ("'./data:/data:ro'", "code or configuration"),
        ("/var/run/docker.sock:/var/run/docker.sock", "Docker socket"),
        ("/proc:/host/proc", "the host's own files"),
        ("far:/x", "external"),
        ("nfs:/x", "driver"),
        ("undefined:/x", "not defined"),
        ("v:relative", "absolute"),
        ("{type: image, source: a, target: /x}", "cannot mount"),
    ] {
        mounting(mount).says("error", cause);
    }
    assert!(mounting("'/etc/localtime:/etc/localtime:ro'").says("warning", "`TZ`").web()["volumes"].is_null());
}

#[test]
fn storage_cannot_be_shared() {
    for mount in ["v:/data", "./data:/data"] {
        let text = format!(
            "services: {{a: {{image: a, volumes: [{mount}]}}, b: {{image: a, volumes: [{mount}]}}}}\nvolumes: {{v: }}"
        );
        compose(&text).says("error", "shared by `a` and `b`");
    }
    web("volumes: [/data]\nscale: 2").says("warning", "each replica has data of its own");
}

#[test]
fn data_in_a_folder_that_is_kept_in_memory_is_a_risk() {
    let import = mounting("v:/tmp/uploads").says("risk", "lost at each restart");
    assert!(
        import.0.require_spec().unwrap().origin().findings.iter().any(|finding| finding.severity.to_string() == "risk")
    );
}

#[test]
fn tmpfs_keeps_the_paths_that_a_provider_takes() {
    let import = web("tmpfs: [/tmp, /run/, '/a:size=1g', /a/, /dev/shm]\nvolumes: [{type: tmpfs, target: /b}]");
    assert_eq!(import.web(), json!({"image": "app", "tmpfs": ["/a", "/b"]}));
}

#[test]
fn a_secret_becomes_the_variable_that_pointed_at_it() {
    let using = |keys: &str| {
        let text = format!(
            "services: {{web: {{image: app, {keys}}}}}\nconfigs: {{c: {{content: inline}}}}\n\
             secrets: {{f: {{file: pw.txt}}, e: {{environment: E}}, pem: {{file: key.pem}}, far: {{external: true}}}}"
        );
        files(&[("compose.yaml", &text), ("pw.txt", "hunter2\r\n"), ("key.pem", "hunter2\nb"), (".env", "E=hunter2")])
            .hides("hunter2")
    };
    let keys = "secrets: [f, {source: e, target: t}], configs: [c], environment: {A_FILE: /run/secrets/f, B__FILE: \
        /run/secrets/t, C_FILE: /c}";
    let import = using(keys).says("warning", "`f` is passed as `A` in place of `A_FILE`");
    assert_eq!(import.web()["env"], json!({"A": "hunter2", "B": "hunter2", "C": "inline"}));
    using("secrets: [f]").says("error", "`f` cannot be mounted");
    using("secrets: [pem], environment: {A_FILE: /run/secrets/pem}").says("error", "several lines");
    using("secrets: [far], environment: {A_FILE: /run/secrets/far}").says("error", "no store");
    using("secrets: [f], environment: {A: x, A_FILE: /run/secrets/f}").says("error", "set already");
}

#[test]
fn two_keys_for_one_volume_share_it_and_no_option_is_dropped_silently() {
    let services = "services: {a: {image: app, volumes: ['one:/x']}, b: {image: app, volumes: ['two:/x']}}";
    compose(&format!("{services}\nvolumes: {{one: {{name: same}}, two: {{name: same}}}}")).says("error", "is shared");
    mounting("{type: volume, source: v, target: /x, volume: {subpath: y}}").says("note", "no such option");
}

#[test]
fn a_folder_overlaps_with_one_that_another_service_mounts_inside_it() {
    let binding = |sources: [&str; 3]| {
        let service = |source| json!({"image": "app", "volumes": [format!("{source}:/data")]});
        let text = json!({"services": {"a": service(sources[0]), "b": service(sources[1]), "c": service(sources[2])}});
        let folder = Folder::with(&[("compose.yaml", &text.to_string()), ("data/file", "")]);
        #[cfg(unix)]
        std::os::unix::fs::symlink("data", folder.path("link")).unwrap();
        folder.load(|request| request)
    };
    binding(["./data/x", "./data", "./data/y/z"])
        .says("warning", "`./data/x:/data` overlaps between `a` and `b`,")
        .says("warning", "`./data:/data` overlaps between `a`, `b` and `c`,")
        .says("warning", "`./data/y/z:/data` overlaps between `b` and `c`,");
    binding(["./new", "./new-2", "./old/../new/x/"]).says("warning", "overlaps between `a` and `c`,");
    #[cfg(unix)]
    binding(["./data", "./link/x", "./other"]).says("warning", "overlaps between `a` and `b`,");
    binding(["./new", "./new/x", "./old/../new/"]).says("error", "shared by `a` and `c`,");
    assert_eq!(binding(["./data", "./data/x", "./other"]).services().len(), 3);
    assert_eq!(binding(["./data/x", "./data/xy", "./data-x"]).hides("overlaps").services().len(), 3);
    assert_eq!(web("volumes: ['./data:/data', './data/x:/db']").web()["volumes"], json!(["/data", "/db"]));
}

#[test]
fn a_secrets_file_may_end_in_blank_lines_and_what_is_doubtful_in_it_is_said() {
    let saved = |secret: &str| {
        let text = "services: {web: {image: app, secrets: [s], environment: {A_FILE: /run/secrets/s}}}\n\
                    secrets: {s: {file: pw}}";
        files(&[("compose.yaml", text), ("pw", secret)]).hides("hunter2")
    };
    assert_eq!(saved("\u{feff}hunter2\r\n  \r\n\r\n").hides("a space").web()["env"]["A"], "hunter2");
    assert_eq!(saved("hunter2 \r\n").says("warning", "ends with a space").web()["env"]["A"], "hunter2 ");
    saved("\n").says("warning", "`s` is empty");
}
