//! Services that are built from source.

use purser_core::spec::ServiceBuild;
use serde_json::json;

use crate::folder::{Folder, Import, files};

const DOCKERFILE: &str = "FROM base\nCOPY . .\nEXPOSE 8000";

fn project(service: &str) -> Folder {
    let text = format!("services:\n  web:\n    {}\n", service.replace('\n', "\n    "));
    Folder::with(&[("compose.yaml", &text), ("Dockerfile", DOCKERFILE), ("src/app.py", ""), ("data/seed", "")])
}

fn load(service: &str) -> Import {
    project(service).load(|request| request)
}

#[track_caller]
fn build_of(import: &Import) -> Option<ServiceBuild> {
    import.spec();
    import.0.spec.as_ref()?.origin().provenance.services["web"].build.clone()
}

#[test]
fn a_build_has_its_context_dockerfile_target_and_arguments() {
    let folder = project("build: src");
    folder.write(".env", "TOKEN=hunter2");
    folder.write(
        "compose.override.yaml",
        "services: {web: {build: {dockerfile: ../Dockerfile, target: live, args: [A=1, TOKEN, UNSET]}}}",
    );
    let build = build_of(&folder.load(|request| request).hides("hunter2")).unwrap();
    assert_eq!(build.context, folder.path("src").canonicalize().unwrap());
    assert_eq!((build.dockerfile_label.as_str(), build.target.as_deref()), ("Dockerfile", Some("live")));
    assert_eq!(json!(build.arguments), json!({"A": "1", "TOKEN": "hunter2"}));
}

#[test]
fn what_cannot_be_built_blocks_only_a_service_with_no_image() {
    for (build, text) in [
        ("src", "there is no src/Dockerfile"),
        ("absent", "is not a folder"),
        ("https://example.com/shop.git", "nothing is fetched"),
        ("{ssh: [default]}", "does not build with `ssh`"),
        ("{args: [COSMOS_MNEMONIC]}", "purser's own"),
        ("{args: ['--a b=1']}", "no valid name"),
    ] {
        load(&format!("build: {build}")).says("error", text);
        assert_eq!(build_of(&load(&format!("image: app\nbuild: {build}")).says("warning", "nothing is built")), None);
    }
}

#[test]
fn a_named_image_is_preferred_unless_the_file_asks_for_builds() {
    assert!(build_of(&load("image: app\nbuild: .")).unwrap().prefers_named_image);
    assert!(!build_of(&load("image: app\nbuild: .\npull_policy: build")).unwrap().prefers_named_image);
    let with_registry = |registry: &str| {
        let text = format!("x-purser: {{registry: '{registry}'}}\nservices: {{web: {{image: app, build: .}}}}");
        files(&[("compose.yaml", &text), ("Dockerfile", DOCKERFILE)])
    };
    assert!(!build_of(&with_registry("ghcr.io/me/shop")).unwrap().prefers_named_image);
    for registry in ["ghcr.io", "ghcr.io/me/shop:1", "ghcr.io/Me/shop"] {
        with_registry(registry).says("error", "not a repository");
    }
}

#[test]
fn a_mount_of_the_builds_own_source_is_dropped_and_data_is_not() {
    let import = load("build: .\nvolumes: ['.:/app', './src:/app/src', /app/node_modules, './data:/app/data']");
    let import = import.says("note", "`.:/app` is dropped").says("note", "`/app/node_modules` is dropped");
    assert_eq!(import.web()["volumes"], json!(["/app/data"]));
    for mount in ["./src/app.py:/app/settings.py", "./src:/etc/app"] {
        load(&format!("build: .\nvolumes: ['{mount}']")).hides("is dropped");
    }
    let folder = project("build: .\nvolumes: ['./src:/app']");
    folder.write("Dockerfile", "FROM base\nCOPY data /seed");
    folder.load(|request| request).hides("is dropped");
}

#[test]
fn a_lone_dockerfile_is_one_service_on_its_first_port() {
    let import = files(&[("Dockerfile", "FROM a AS tools\nEXPOSE 1\nFROM b\nexpose 53/udp \\\n 8000/tcp 9229")]);
    let spec = import.spec();
    assert_eq!((&spec["name"], import.services()), (&json!("shop"), vec!["shop".to_owned()]));
    assert_eq!(Vec::from_iter(spec["services"]["shop"]["ports"].as_object().unwrap().keys()), ["8000/tcp"]);
    files(&[("Dockerfile", "FROM a")]).says("error", "add a line such as `EXPOSE 8080`");
}

#[test]
fn a_models_build_stays_in_the_folder_and_shows_no_variable() {
    let confined = |service: &str| {
        let folder = project(service);
        folder.write("app.env", "FOLDER=hunter2");
        folder.write("../Dockerfile", DOCKERFILE);
        folder.load(|request| request.confined().withholding(".env").withholding("data").env_file("app.env"))
    };
    confined("build: ..").says("error", "outside the working folder");
    confined("build: {dockerfile: ../Dockerfile}").says("error", "outside the working folder");
    confined("build: data").says("error", "purser's own");
    confined("build: ${FOLDER}").says("error", "cannot come from an env file").hides("hunter2");
    for arguments in ["[FOLDER]", "{A: '${FOLDER}'}"] {
        confined(&format!("build: {{args: {arguments}}}"))
            .says("error", "cannot come from an env file")
            .hides("hunter2");
    }
    let confinement = build_of(&confined("build: .")).unwrap().confinement.unwrap();
    assert_eq!(confinement.withheld, [".env", "data"].map(|name| confinement.folder.join(name)));
}

#[test]
fn another_services_data_is_kept_out_of_a_build_unless_the_dockerfile_names_it() {
    let folder = project("build: .");
    folder.write("compose.override.yaml", "services: {db: {image: a/b, volumes: ['./data:/data']}}");
    let withheld = || build_of(&folder.load(|request| request)).unwrap().data_folders;
    assert_eq!(withheld(), [folder.path("data").canonicalize().unwrap()]);
    folder.write("Dockerfile", "FROM base\nCOPY data/seed /seed");
    assert!(withheld().is_empty());
}

#[test]
fn what_the_manifest_carries_is_kept_out_of_a_build_unless_the_dockerfile_names_it() {
    let folder = project("build: .\nsecrets: [key]");
    folder.write("key.txt", "made-up");
    folder.write("src/site.conf", "listen 80");
    folder.write(
        "compose.override.yaml",
        "secrets: {key: {file: key.txt}}\nservices: {proxy: {image: a/b, volumes: ['./src/site.conf:/etc/site.conf']}}",
    );
    let import = folder.load(|request| request).says("warning", "the build does not get").says("warning", "site.conf");
    let whole = |name| folder.path(name).canonicalize().unwrap();
    assert_eq!(build_of(&import).unwrap().data_folders, [whole("key.txt"), whole("src/site.conf")]);

    folder.write("Dockerfile", "FROM base\nCOPY src/site.conf /");
    let import = folder.load(|request| request).says("warning", "anyone can read it").hides("does not get");
    assert!(build_of(&import).unwrap().data_folders.is_empty());
}

#[test]
fn a_lone_dockerfiles_service_has_the_stated_name_whatever_the_folder_is_called() {
    let own = "name: blog\nservices: {blog: {environment: {MODE: live}}}";
    let import = files(&[("Dockerfile", DOCKERFILE), ("compose.purser.yaml", own)]);
    assert_eq!(import.services(), ["blog"]);
    assert_eq!(import.spec()["services"]["blog"]["env"], json!({"MODE": "live"}));
}
