//! Projects whose apps would get the same name.

use std::{fs, process::Command};

use serde_json::Value;

use crate::user::{Ran, User, eventually};

fn compose(image: &str) -> String {
    format!("services:\n  web: {{image: '{image}', ports: ['80:8080']}}\n  cache: {{image: 'redis:8'}}\n")
}

fn run_in(user: &User, folder: &str, line: &str) -> Ran {
    Ran::from(user.command(line).current_dir(user.path(folder)).spawn().unwrap())
}

fn is_other_project(user: &User, folder: &str, arguments: &str) -> bool {
    let plan = run_in(user, folder, &format!("plan --json {arguments}")).exits(0).json();
    plan["risks"].as_array().unwrap().iter().any(|risk| risk["name"] == "other-project")
}

fn git(user: &User, folder: &str, line: &str) {
    let mut git = Command::new("git");
    git.env_clear().args(["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "protocol.file.allow=always"]);
    git.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let output = git.args(line.split(' ')).current_dir(user.path(folder)).output().unwrap();
    assert!(output.status.success(), "git {line}: {output:?}");
}

/// A folder as a clone of that remote would be.
fn make_clone(user: &User, folder: &str, remote: &str, text: &str) {
    user.write(&format!("{folder}/compose.yaml"), text);
    git(user, folder, "init -q");
    git(user, folder, &format!("remote add origin {remote}"));
}

/// Leaves the sandbox and its wallet, and nothing else that was kept on this machine.
fn forget_the_journal(user: &User) {
    fs::remove_file(user.path("data/journal.sqlite3")).unwrap();
    for companion in ["data/journal.sqlite3-wal", "data/journal.sqlite3-shm"] {
        fs::remove_file(user.path(companion)).ok();
    }
}

fn running(user: &User) -> String {
    let [lease] = user.ledger().leases.try_into().expect("exactly one lease");
    String::from_utf8(lease.running.unwrap()).unwrap()
}

fn with_variable(image: &str) -> String {
    compose(image).replace("ports:", "environment: {A: b}, ports:")
}

#[test]
fn a_guessed_name_does_not_let_one_project_take_over_anothers_app() {
    for file in ["docker/compose.yaml", "compose-prod.yaml"] {
        let user = User::new();
        user.write(&format!("shop/{file}"), compose("example/shop:1"));
        user.write(&format!("blog/{file}"), compose("example/blog:1"));
        run_in(&user, "shop", &format!("up -f {file} --yes")).exits(0);
        run_in(&user, "blog", &format!("up -f {file} --yes")).exits(3).says("--accept-risk other-project");
        assert!(running(&user).contains("example/shop"));
        assert!(!is_other_project(&user, "shop", &format!("-f {file}")));

        forget_the_journal(&user);
        assert!(is_other_project(&user, "blog", &format!("-f {file}")));
        user.write(&format!("shop/{file}"), compose("example/shop:2"));
        assert!(!is_other_project(&user, "shop", &format!("-f {file}")));
    }
}

#[test]
fn without_git_the_path_on_this_machine_tells_projects_with_the_same_images_apart() {
    let user = User::new();
    user.write("one/app/compose.yaml", compose("example/cms:1"));
    user.write("two/app/compose.yaml", compose("example/cms:1"));
    run_in(&user, "one/app", "up --yes").exits(0);
    assert_eq!(run_in(&user, "two/app", "up --json").exits(0).json()["action"], "unchanged");

    user.write("one/app/compose.yaml", compose("example/rewritten:1"));
    user.write("two/app/compose.yaml", with_variable("example/cms:1"));
    assert!(!is_other_project(&user, "one/app", ""));
    assert!(!is_other_project(&user, "two/app", "--name app"));
    run_in(&user, "two/app", "up --yes").exits(3).says("one/app/compose.yaml");
    run_in(&user, "two/app", "up --yes --accept-risk other-project").exits(0);
    assert!(is_other_project(&user, "one/app", ""));
}

#[test]
fn images_and_specs_that_give_one_name_are_told_apart_too() {
    let user = User::new();
    user.run("up --image ghcr.io/one/app:1 --port 80 --yes").exits(0);
    assert!(!is_other_project(&user, "", "--image ghcr.io/one/app:2 --port 80"));
    assert!(is_other_project(&user, "", "--image ghcr.io/two/app:1 --port 80 --size docker-small"));
    user.write("app.yaml", "{image: ghcr.io/two/app:1, port: 80}");
    assert!(is_other_project(&user, "", "app.yaml"));
    user.write("app.yaml", "{name: app, image: ghcr.io/two/app:1, port: 80}");
    assert!(!is_other_project(&user, "", "app.yaml"));
}

#[test]
fn every_clone_of_a_repository_is_the_same_project_and_no_other_is() {
    let user = User::new();
    make_clone(&user, "laptop/app", "git@github.com:acme/shop.git", &compose("example/cms:1"));
    make_clone(&user, "ci/app", "https://token:hunter2@github.com/acme/shop", &compose("example/rewritten:1"));
    make_clone(&user, "other/app", "git@github.com:acme/blog.git", &with_variable("example/cms:1"));
    user.write("laptop/app/tools/app/compose.yaml", with_variable("example/cms:1"));
    run_in(&user, "laptop/app", "up --yes").exits(0);
    assert!(running(&user).contains("purser.project") && !running(&user).contains("acme"));

    git(&user, "laptop/app", "add compose.yaml");
    git(&user, "laptop/app", "commit -qm first");
    git(&user, "laptop/app", "worktree add -q ../../tree/app");
    make_clone(&user, "outer", "git@github.com:acme/outer.git", "");
    git(&user, "outer", &format!("submodule add -q {} app", user.path("laptop/app").display()));
    git(&user, "outer/app", "remote set-url origin https://github.com/acme/shop.git");
    for folder in ["tree/app", "outer/app"] {
        user.write(&format!("{folder}/compose.yaml"), compose("example/rewritten:1"));
    }

    for _ in ["with the journal", "without it"] {
        let folders = ["ci/app", "tree/app", "outer/app", "other/app", "laptop/app/tools/app"];
        assert_eq!(folders.map(|folder| is_other_project(&user, folder, "")), [false, false, false, true, true]);
        forget_the_journal(&user);
    }
}

#[test]
fn the_record_alone_is_no_change_and_comes_with_the_next_one() {
    let user = User::new();
    user.write("app/compose.yaml", compose("example/cms:1"));
    run_in(&user, "app", "up --yes").exits(0);
    make_clone(&user, "app", "git@github.com:acme/shop.git", &compose("example/cms:1"));
    assert_eq!(run_in(&user, "app", "up --json").exits(0).json()["action"], "unchanged");
    assert!(!running(&user).contains("purser.project"));

    user.write("app/compose.yaml", with_variable("example/cms:1"));
    let plan = run_in(&user, "app", "plan --json").exits(0).json();
    assert_eq!(plan["changes"], Value::from(["web: variables added: A"].as_slice()));
    run_in(&user, "app", "up --yes").exits(0);
    assert!(running(&user).contains("purser.project"));
}

#[test]
fn a_copy_without_git_keeps_the_record_unless_it_is_another_project() {
    let user = User::new();
    make_clone(&user, "laptop/app", "git@github.com:acme/shop.git", &compose("example/cms:1"));
    run_in(&user, "laptop/app", "up --yes").exits(0);
    forget_the_journal(&user);
    user.write("ci/app/compose.yaml", with_variable("example/cms:1"));
    assert_eq!(run_in(&user, "ci/app", "up --yes --json").exits(0).json()["action"], "updated");
    assert!(running(&user).contains("purser.project"));

    user.write("other/app/compose.yaml", compose("example/blog:1"));
    run_in(&user, "other/app", "up --yes --accept-risk other-project").exits(0);
    assert!(!running(&user).contains("purser.project"));
}

#[test]
fn a_deploy_that_was_interrupted_without_the_record_is_finished_on_its_own_lease() {
    for has_journal in [true, false] {
        let user = User::new();
        user.write("app/compose.yaml", compose("example/cms:1"));
        user.sandbox().hold_leases(true).unwrap();
        let mut up = user.command("up --yes").current_dir(user.path("app")).spawn().unwrap();
        eventually("the lease", || !user.ledger().leases.is_empty());
        up.kill().and_then(|()| up.wait()).unwrap();

        make_clone(&user, "app", "git@github.com:acme/shop.git", &compose("example/cms:1"));
        if !has_journal {
            forget_the_journal(&user);
        }
        let plan = run_in(&user, "app", "plan --json").exits(0).json();
        assert_eq!(plan["existingLease"], user.ledger().leases[0].uuid.to_string());
        user.sandbox().hold_leases(false).unwrap();
        run_in(&user, "app", "up --yes").exits(0);
        assert!(running(&user).contains("example/cms"));
    }
}
