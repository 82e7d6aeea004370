//! What a file may read when it is not trusted.
#![cfg(unix)]

use std::os::unix::{fs::symlink, net::UnixListener};

use purser_compose::Request;

use crate::folder::{Folder, Import, WEB};

/// Each way in which a Compose file can name another, and what that other must hold.
const WAYS: [(&str, &str); 7] = [
    ("services: {web: {image: a, env_file: 'PATH'}}", "A=hunter2"),
    ("services: {web: {image: a, env_file: [{path: 'PATH', required: false}]}}", "A=hunter2"),
    ("services: {web: {image: a, label_file: 'PATH'}}", "A=hunter2"),
    (
        "services: {web: {image: a, secrets: [s], environment: {A_FILE: /run/secrets/s}}}\n\
         secrets: {s: {file: 'PATH'}}",
        "hunter2",
    ),
    ("services: {web: {extends: {file: 'PATH', service: s}}}", "services: {s: {image: hunter2}}"),
    ("include: ['PATH']", "services: {s: {image: hunter2}}"),
    ("include: [{path: inner.yaml, env_file: 'PATH'}]", "I=hunter2"),
];

#[test]
fn no_key_reads_a_file_outside_the_folder_by_any_route() {
    for (text, secret) in WAYS {
        let folder = Folder::with(&[
            ("../shop-2/secret", secret),
            ("own", secret),
            ("inner.yaml", "services: {s: {image: $I}}"),
        ]);
        symlink("../shop-2/secret", folder.path("link")).unwrap();
        symlink("../shop-2", folder.path("door")).unwrap();
        symlink(folder.path("own"), folder.path("near")).unwrap();
        let naming = |path: &str| folder.write("compose.yaml", &text.replace("PATH", path));
        for path in ["../shop-2/secret", folder.path("../shop-2/secret").to_str().unwrap(), "link", "door/secret"] {
            naming(path);
            assert!(folder.load(|r| r).spec().to_string().contains("hunter2"), "{text}");
            folder.load(Request::confined).says("error", "outside the working folder").hides("hunter2");
        }
        naming("../shop-2/absent");
        folder.load(Request::confined).says("error", "outside the working folder");
        for path in ["near", "../shop/own"] {
            naming(path);
            assert!(folder.load(Request::confined).spec().to_string().contains("hunter2"), "{text}");
        }
    }
}

#[test]
fn nor_does_the_request_the_search_or_dotenv() {
    let folder = Folder::with(&[("../compose.yaml", WEB), ("../secrets.env", "A=hunter2")]);
    let confined = |request: fn(Request) -> Request| folder.load(|r| request(r.confined()));
    confined(|r| r).says("error", "no file was named");
    confined(|r| r.file("../compose.yaml")).says("error", "outside");
    confined(|r| r.file("..")).says("error", "outside");
    folder.write(".env", "COMPOSE_FILE=../compose.yaml");
    confined(|r| r).says("error", "outside");

    folder.write("sub/compose.yaml", "services: {web: {image: $A}}");
    confined(|r| r.file("sub").env_file("../secrets.env")).says("error", "outside");
    symlink("../../secrets.env", folder.path("sub/.env")).unwrap();
    confined(|r| r.file("sub")).says("error", "outside").hides("hunter2");
}

#[test]
fn the_process_environment_is_never_seen() {
    assert!(std::env::var("CARGO_MANIFEST_DIR").is_ok());
    let text = "services: {web: {image: a, environment: {X: '${CARGO_MANIFEST_DIR:-unseen}'}}}";
    let folder = Folder::with(&[]);
    assert_eq!(Import::of(&Request::new(folder.path("")).text("text", text)).web()["env"]["X"], "unseen");
}

#[test]
fn a_file_cannot_name_what_is_not_a_regular_file() {
    let folder = Folder::with(&[("compose.yaml", "services: {web: {image: a, env_file: socket}}")]);
    let _socket = UnixListener::bind(folder.path("socket")).unwrap();
    folder.load(|r| r).says("error", "not a regular file");
}
