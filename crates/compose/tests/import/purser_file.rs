//! `compose.purser.yaml`.

use crate::folder::{Folder, WEB};

const OWN: &str = "name: live\nservices: {web: {user: live, ports: ['81:81']}}";

fn project() -> Folder {
    let dev = "services: {web: {image: dev}}";
    Folder::with(&[("compose.yaml", WEB), ("compose.override.yaml", dev), ("compose.purser.yaml", OWN)])
}

#[test]
fn it_is_read_in_place_of_the_override() {
    let import = project().load(|request| request).says("note", "in place of `compose.override.yaml`");
    assert_eq!((&import.web()["image"], &import.web()["user"]), (&"app".into(), &"live".into()));
    let origin = import.0.spec.as_ref().unwrap().origin();
    assert_eq!(origin.files, ["compose.yaml", "compose.purser.yaml"]);
    assert_eq!(origin.provenance.guessed_name, None);
    assert!(origin.provenance.services["web"].override_ports.is_empty(), "its ports are meant to be public");
}

#[test]
fn it_is_found_beside_the_compose_file_however_that_was_found() {
    let folder = project();
    folder.write("sub/note.txt", "");
    assert_eq!(folder.load(|request| request.file("sub")).spec()["name"], "live");
    assert_eq!(folder.load(|request| request.confined()).spec()["name"], "live");
    for files in ["compose.yaml", "compose.yaml:compose.purser.yaml"] {
        let import = folder.load(|request| request.variables([("COMPOSE_FILE", files)])).hides("not read");
        assert_eq!(import.spec()["name"], "live");
    }
}

#[test]
fn one_that_is_not_read_is_mentioned() {
    let folder = project();
    let alone = folder.load(|request| request.file("compose.yaml"));
    assert_eq!(alone.says("warning", "`compose.purser.yaml` is not read").hides("name both").spec()["name"], "shop");
    folder.load(|request| request.file("compose.yaml").file("compose.override.yaml")).says("note", "is not read");
    folder.load(|request| request.file("compose.yaml").file("./compose.purser.yaml")).hides("not read");

    folder.write("sub/compose.purser.yaml", "name: stray");
    folder.load(|request| request.file("sub")).says("warning", "sub/compose.purser.yaml: this is not read");
    folder.write("compose.purser.yml", "name: second");
    let both = folder.load(|request| request).says("warning", "compose.purser.yml: this is not read");
    assert_eq!(both.spec()["name"], "live");
}

#[test]
fn one_with_only_comments_changes_nothing() {
    let folder = Folder::with(&[("docker-compose.yml", WEB), ("compose.purser.yml", "# name: later\n")]);
    assert_eq!(folder.load(|request| request).spec()["name"], "shop");
}
