//! Templates, written by `init` or deployed as they are.

use std::fs;

use clap::ValueEnum;
use purser_operations::Template;
use serde_json::json;

use crate::user::{Ran, User};

#[test]
#[ignore = "waits in real time, so it runs with the end-to-end suite"]
fn every_template_passes_check_and_deploys_the_same_app_from_its_files_or_without() {
    for template in Template::value_variants() {
        let template = json!(template).as_str().unwrap().to_owned();
        let user = User::new();
        user.run(&format!("init --template {template} --name shop")).exits(0).prints("for the app shop");
        for fred in ["v0.13", "v0.14"] {
            let checked = user.run(&format!("check --fred {fred}")).exits(0).hides("risk:");
            // A private database is rightly told that it has no address.
            assert_eq!(checked.stderr.matches("warning:").count(), usize::from(template == "postgres"), "{checked:?}");
        }
        user.run(&format!("up --template {template} --name shop --yes")).exits(0).hides("my-app");
        assert_eq!(user.json("status shop")["running"], true, "{template}");
        assert_eq!(user.json("up --yes")["action"], "unchanged", "{template}");
    }
}

#[test]
fn two_apps_from_one_template_share_neither_a_password_nor_a_services_name() {
    let user = User::new();
    let [one, two] = ["one", "007"].map(|name| {
        user.run(&format!("up --template postgres --name {name} --yes")).exits(0);
        let status = user.json(&format!("status {name}"));
        assert_eq!((&status["services"][0]["name"], &status["ports"]), (&json!(format!("{name}-db")), &json!([])));
        user.run(&format!("secret show {name} POSTGRES_PASSWORD")).exits(0).stdout
    });
    assert_ne!(one, two);
    for name in ["three", "four"] {
        user.run(&format!("up --template static-site --name {name} --yes")).exits(0);
    }
}

#[test]
fn a_name_from_the_folder_does_not_take_over_another_app() {
    let user = User::new();
    user.write("a/blog/notes.txt", "");
    user.write("b/blog/notes.txt", "");
    let run = |folder, line| Ran::from(user.command(line).current_dir(user.path(folder)).spawn().unwrap());
    run("a/blog", "init --template gitea").exits(0).prints("for the app blog");
    run("a/blog", "up --yes").exits(0);
    run("b/blog", "init --template gitea").exits(0);
    user.write("b/blog/compose.purser.yaml", "services: {blog-web: {environment: {MODE: other}}}");
    run("b/blog", "up --yes").exits(3).says("other-project");
    user.run("up --template gitea --yes").exits(2).says("--name");
}

#[test]
fn nothing_is_written_over_or_beside_a_project() {
    for file in ["compose.yaml", "docker-compose.yml", "purser.yaml", "site/index.html"] {
        let user = User::new();
        user.write(file, "mine");
        user.run("init --template static-site --name shop").exits(2).says(file).says("nothing was written");
        assert_eq!(fs::read_to_string(user.path(file)).unwrap(), "mine");
        assert_eq!(user.path("compose.yaml").exists(), file == "compose.yaml");
    }
    User::new().run("init --template wordpres").exits(2).says("wordpress");
    User::new().run("up hello.json --template ghost --name a").exits(2).says("described twice");
}
