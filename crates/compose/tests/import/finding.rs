//! Which files are read, and as what.

use purser_compose::{Format, Request};
use serde_json::json;

use crate::folder::{Folder, Import, WEB, compose, files};

fn read(import: &Import) -> Vec<String> {
    import.0.require_spec().unwrap().origin().files.clone()
}

#[test]
fn each_usual_name_is_found_with_its_override() {
    for (name, over) in [
        ("compose.yaml", "compose.override.yaml"),
        ("compose.yml", "compose.override.yml"),
        ("docker-compose.yml", "docker-compose.override.yml"),
        ("docker-compose.yaml", "docker-compose.override.yaml"),
    ] {
        let import = files(&[(name, WEB), (over, "services: {web: {image: newer}}")]);
        assert_eq!(import.web()["image"], "newer");
        assert_eq!(read(&import), [name, over]);
    }
}

#[test]
fn of_several_usual_files_dockers_choice_is_taken_and_said() {
    let import = files(&[("docker-compose.yml", "junk"), ("compose.yml", WEB)]);
    assert_eq!(read(&import.says("warning", "in place of `docker-compose.yml`")), ["compose.yml"]);
}

#[test]
fn a_parent_folders_file_is_found_and_names_the_app() {
    let folder =
        Folder::with(&[("compose.yaml", "services: {web: {image: $I}}"), (".env", "I=app"), ("src/deep/x", "")]);
    let import = Import::of(&Request::new(folder.path("src/deep")));
    assert_eq!(read(&import), ["../../compose.yaml", "../../.env"]);
    assert_eq!((&import.spec()["name"], &import.web()["image"]), (&json!("shop"), &json!("app")));
}

#[test]
fn a_named_file_has_no_override_but_those_named_after_it() {
    let folder = Folder::with(&[("compose.yaml", WEB), ("compose.override.yaml", "services: {web: {image: dev}}")]);
    folder.write("live/prod.yaml", "services: {web: {image: prod}}");
    assert_eq!(folder.load(|r| r.file("compose.yaml")).says("note", "compose.override.yaml").web()["image"], "app");
    assert_eq!(folder.load(|r| r.file("compose.yaml").file("live/prod.yaml")).web()["image"], "prod");
    assert_eq!(folder.load(|r| r.file(".")).web()["image"], "dev");
}

#[test]
fn composes_own_variables_choose_files_profiles_and_name() {
    let settings = "COMPOSE_FILE=a.yaml:b.yaml\nCOMPOSE_PROFILES=one, two\nCOMPOSE_PROJECT_NAME=My_App";
    let b =
        "name: other\nservices: {x: {image: $COMPOSE_PROJECT_NAME, profiles: [no]}, y: {image: a, profiles: [two]}}";
    let folder = Folder::with(&[(".env", settings), ("a.yaml", WEB), ("b.yaml", b)]);
    let import = folder.load(|r| r);
    assert_eq!((import.services(), &import.spec()["name"]), (vec!["web".to_owned(), "y".to_owned()], &json!("my-app")));
    assert_eq!(folder.load(|r| r.variables([("COMPOSE_FILE", "a.yaml")])).services(), ["web"]);
}

#[test]
fn the_name_is_the_requests_then_the_files_then_the_folders() {
    let folder = Folder::with(&[
        ("compose.prod.yaml", WEB),
        ("blog.yaml", WEB),
        ("compose-prod.yaml", WEB),
        ("named.yaml", &format!("name: my_app\n{WEB}")),
    ]);
    let name = |import: Import| import.0.app().unwrap().0.to_string();
    assert_eq!(name(folder.load(|r| r.file("compose.prod.yaml"))), "shop");
    assert_eq!(name(folder.load(|r| r.file("blog.yaml"))), "blog");
    assert_eq!(name(folder.load(|r| r.file("compose-prod.yaml"))), "compose-prod");
    assert_eq!(name(folder.load(|r| r.file("named.yaml")).says("note", "`my-app`")), "my-app");
    assert_eq!(name(folder.load(|r| r.file("named.yaml").name("given".parse().unwrap()))), "given");
    assert_eq!(compose("services: {web: {image: 'a/${COMPOSE_PROJECT_NAME}'}}").web()["image"], "a/shop");
    for accented in ["caf\u{e9}", "cafe\u{301}"] {
        compose(&format!("name: {accented}\n{WEB}")).says("error", "cannot name an app");
    }
}

#[test]
fn a_spec_in_the_folder_wins_and_reads_no_variable() {
    let spec = "{image: app, port: 80, env: {A: $A}}";
    let import = files(&[("compose.yaml", WEB), ("purser.yaml", spec), (".env", "not a line")]);
    assert_eq!((import.0.format, &import.spec()["env"]["A"]), (Some(Format::Spec), &json!("$A")));
    files(&[("purser.yaml", spec), ("purser.json", spec)]).says("error", "name one");
}

#[test]
fn a_file_is_known_by_what_it_holds() {
    let either = "services: {web: {image: app, command: [run]}}";
    for (name, text, format) in [
        ("app.yaml", WEB, Format::Compose),
        ("app.json", r#"{"services": {"web": {"image": "a", "environment": {}}}}"#, Format::Compose),
        ("app.yaml", "services: {my_db: {image: a}}", Format::Compose),
        ("app.yaml", "include: [other.yaml]", Format::Compose),
        ("app.yaml", either, Format::Spec),
        ("app.yaml", "size: s\nservices: {web: {image: a, environment: {}}}", Format::Spec),
        ("compose.yaml", either, Format::Compose),
        ("compose.yaml", "services: {web: {image: a, env: {}, ports: ['80']}}", Format::Compose),
        ("compose.yaml", "services: {web: {image: a, ports: {80/tcp: {}}}}", Format::Spec),
    ] {
        assert_eq!(Folder::with(&[(name, text)]).load(|r| r.file(name)).0.format, Some(format), "{name}: {text}");
    }
}

#[test]
fn what_is_no_compose_file_is_refused_with_the_cause() {
    for (text, cause) in [
        ("", "is empty"),
        ("- a", "start it with `services:`"),
        ("web:\n  image: a", "indent them under `services:`"),
        ("service: {}", "did you mean `services`?"),
        ("services:\n  web:\n\timage: a", "compose.yaml:3"),
        ("services: {web: app}", "a service is a map"),
        ("services: {web: {image: !env A}}", "no tags but"),
    ] {
        compose(text).says("error", cause);
    }
}

#[test]
fn files_saved_on_windows_give_the_same_spec() {
    let project = [
        ("compose.yaml", "services:\n  web:\n    image: $I\n    env_file: web.env\n    command: >\n      a\n      b\n"),
        (".env", "I=app\n"),
        ("web.env", "A=1\nB=\"two\nlines\"\nC\n"),
    ];
    let folder = Folder::with(&[]);
    project.iter().for_each(|(name, text)| folder.write(name, &format!("\u{feff}{}", text.replace('\n', "\r\n"))));
    assert_eq!(folder.load(|r| r).spec(), files(&project).spec());
}
