//! Volumes, bind mounts, and tmpfs.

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
fn a_mount_that_no_provider_can_give_is_refused() {
    for (mount, cause) in [
        ("./absent:/etc/app", "does not exist"),
        ("./absent:/usr/share/nginx/html", "does not exist"),
        ("./db:/docker-entrypoint-initdb.d/", "does not exist"),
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
