//! Mounted files and folders, `secrets` and `configs`.

use std::fs;

use serde_json::json;

use crate::folder::{Folder, Import, files};

const PHRASE: &str = "abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon about";

fn project(mounts: &str, others: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(others);
    folder.write("compose.yaml", &format!("services: {{web: {{image: app, volumes: [{mounts}]}}}}"));
    folder
}

fn mounting(mounts: &str, others: &[(&str, &str)]) -> Import {
    project(mounts, others).load(|request| request)
}

#[test]
fn a_mounted_file_and_a_folder_are_carried_as_they_are_and_listed() {
    let folder =
        project("./app.conf:/etc/app.conf, './site:/srv/site:ro'", &[("app.conf", "a\r\n$b"), ("site/x/it's", "")]);
    fs::write(folder.path("site/icon"), [0, 255]).unwrap();
    folder.write("site/.DS_Store", "");
    let import = folder.load(|request| request).says("note", "is carried in the manifest");
    let carried = json!({
        "/etc/app.conf": {"content": "a\r\n$b"},
        "/srv/site": {"folder": true},
        "/srv/site/icon": {"base64": "AP8="},
        "/srv/site/x": {"folder": true},
        "/srv/site/x/it's": {"content": ""},
    });
    assert_eq!(import.web()["files"], carried);
    assert_eq!(
        import.0.require_spec().unwrap().origin().files,
        ["compose.yaml", "app.conf", "site/icon", "site/x/it's"]
    );
    assert_eq!(import.0.spec_without_values()["services"]["web"]["files"]["/etc/app.conf"]["content"], "[REDACTED]");
}

#[test]
fn a_folder_never_carries_an_env_file_git_or_a_wallet() {
    let keyfile = format!(r#"{{"mnemonic": "{PHRASE}"}}"#);
    let private = [
        ("conf/.env", "A=hunter2"),
        ("conf/deep/.env.production", "A=hunter2"),
        ("conf/.git/config", "hunter2"),
        ("conf/.npmrc", "hunter2"),
        ("conf/key.json", &keyfile),
        ("conf/words.txt", PHRASE),
        ("conf/shell", "export MANIFEST_KEY_PASSWORD=hunter2"),
    ];
    let folder =
        project("./conf:/etc/app", &[&private[..], &[("conf/.env.example", "A="), ("outside", "hunter2")]].concat());
    #[cfg(unix)]
    for (target, link) in [(".env", "conf/alias"), ("../outside", "conf/out"), (".git", "conf/history")] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    let import = folder.load(|request| request).says("warning", "is carried without `conf/.env`");
    let carried: Vec<_> = import.web()["files"].as_object().unwrap().keys().cloned().collect();
    assert_eq!(carried, ["/etc/app", "/etc/app/.env.example", "/etc/app/deep"]);
    mounting("./conf/key.json:/key.json", &private).says("error", "holds a wallet").hides("abandon");
}

#[test]
fn what_is_too_large_is_refused_with_the_advice_to_build() {
    let text = |kibibytes: usize| "x".repeat(kibibytes << 10);
    mounting("./a:/etc/a", &[("a", &text(100))]).says("warning", "after about 60 updates");
    mounting("./a:/etc/a, ./b:/etc/b", &[("a", &text(400)), ("b", &text(400))])
        .says("error", "`COPY` it into a `build`");
    mounting("./a:/etc/a", &[("a", &text(2000))]).says("error", "too large for a manifest");
    let folder = project("./site:/srv/site", &[]);
    (0..501).for_each(|number| folder.write(&format!("site/{number}"), ""));
    folder.load(|request| request).says("error", "room for 500 files");
}

#[test]
fn a_path_that_no_container_can_have_is_refused() {
    mounting("./a:/etc/hosts", &[("a", "")]).says("error", "the provider writes itself");
    mounting("./a:/proc/a.conf", &[("a", "")]).says("error", "nothing can be written");
    mounting("./a:/etc/a, ./a:/etc/a/b", &[("a", "")]).says("error", "inside another file");
}

#[test]
fn the_developers_own_files_are_not_the_projects() {
    let outside = [("../.aws/credentials", "hunter2"), ("../common/a.conf", ""), ("conf/a", "")];
    for mount in
        ["'~/.aws:/root/.aws:ro'", "'../.aws:/root/.aws:ro'", "'$HOME/common:/etc/a'", "/etc/passwd:/etc/passwd"]
    {
        let folder = project(mount, &outside);
        let home = folder.path("..").display().to_string();
        folder.load(|request| request.variables([("HOME", home)])).says("error", "files of this machine");
    }
    mounting("'./.git:/repo:ro'", &[(".git/config", "hunter2")]).says("error", "files of this machine");
    let text = "services: {web: {image: app, configs: [c]}}\nconfigs: {c: {file: ../.aws}}";
    files(&[("compose.yaml", text), outside[0]]).says("error", "files of this machine");
    let folder = project("../common:/etc/a, '$PWD/conf:/etc/b'", &outside);
    let here = folder.path("").display().to_string();
    assert_eq!(folder.load(|request| request.variables([("PWD", here)])).web()["files"].as_object().unwrap().len(), 4);
}

#[test]
fn a_mount_that_the_app_may_keep_data_in_is_a_risk() {
    let others = [("config/settings.ini", "a"), ("acme.json", "{}"), ("state/app.db", "")];
    for mount in [
        "./config:/config",
        "./acme.json:/acme.json",
        "./config/settings.ini:/data/a.json",
        "./state:/etc/app",
        "./state/app.db:/app/app.db",
    ] {
        mounting(mount, &others).says("risk", "is lost at each restart");
    }
    for mount in
        ["'./config:/config:ro'", "./config:/etc/app", "./config:/usr/share/nginx/html", "./config/settings.ini:/a.ini"]
    {
        mounting(mount, &others).hides("Risk");
    }
}

#[test]
fn a_volume_inside_a_mounted_folder_hides_what_the_folder_has_there() {
    let web = mounting("./app:/app, /app/data", &[("app/main.py", ""), ("app/data/store.json", "dev")]).web();
    assert_eq!(web["files"], json!({"/app": {"folder": true}, "/app/main.py": {"content": ""}}));
}

#[test]
fn for_a_model_nothing_outside_the_folder_is_carried() {
    let folder = project("../outside.conf:/etc/a.conf, '..:/srv/all:ro'", &[("../outside.conf", "hunter2")]);
    let import = folder.load(|request| request.confined()).says("error", "`../outside.conf:/etc/a.conf` lies outside");
    import.says("error", "`..:/srv/all:ro` lies outside").hides("hunter2");
    let folder = project("./conf:/etc/app", &[("conf/own/journal", "hunter2"), ("conf/a", "")]);
    let import =
        folder.load(|request| request.confined().withholding("conf/own")).says("warning", "without `conf/own`");
    assert!(!import.spec().to_string().contains("hunter2"));
}

#[test]
fn secrets_and_configs_are_files_and_the_variables_that_point_at_them_stay() {
    let using = |keys: &str| {
        let text = format!(
            "services: {{web: {{image: app, {keys}}}}}\nconfigs: {{c: {{content: inline}}}}\n\
             secrets: {{f: {{file: pw.txt}}, e: {{environment: E}}, pem: {{file: key.pem}}, far: {{external: true}}}}"
        );
        let key = "-----BEGIN PRIVATE KEY-----\r\nhunter2";
        files(&[("compose.yaml", &text), ("pw.txt", "hunter2\n"), ("key.pem", key), (".env", "E=hunter2")])
            .hides("hunter2")
    };
    let web = using(
        "secrets: [f, {source: e, target: t, mode: 0440}, pem], configs: [c], environment: {A_FILE: /run/secrets/f}",
    )
    .web();
    assert_eq!(web["env"], json!({"A_FILE": "/run/secrets/f"}));
    let carried = json!({
        "/run/secrets/f": {"content": "hunter2\n", "secret": true},
        "/run/secrets/t": {"content": "hunter2", "mode": "440", "secret": true},
        "/run/secrets/pem": {"content": "-----BEGIN PRIVATE KEY-----\r\nhunter2", "mode": "600", "secret": true},
        "/c": {"content": "inline"},
    });
    assert_eq!(web["files"], carried);
    using("secrets: [far]").says("error", "no store");
    using("secrets: [{source: f, mode: rw}]").says("error", "not a file's mode");
}

#[test]
fn a_password_is_the_same_however_its_file_was_saved_and_what_is_doubtful_in_it_is_said() {
    let saved = |secret: &str| {
        files(&[
            ("compose.yaml", "services: {web: {image: app, secrets: [s]}}\nsecrets: {s: {file: pw}}"),
            ("pw", secret),
        ])
        .hides("hunter2")
    };
    let content = |import: Import| import.web()["files"]["/run/secrets/s"]["content"].take();
    assert_eq!(content(saved("\u{feff}hunter2\r\n  \r\n\r\n").hides("a space")), "hunter2\n");
    assert_eq!(content(saved("hunter2 \r\n").says("warning", "ends with a space")), "hunter2 \n");
    saved("\n").says("warning", "`s` is empty");
}
