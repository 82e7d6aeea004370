//! Specs and arguments, good and bad.

use crate::user::{HELLO, User};

#[test]
fn a_mistyped_key_or_size_gets_its_position_and_the_nearest_match() {
    let user = User::new();
    user.write("key.yaml", "image: a/b:1\nport: 80\nhealth_chek: {test: [NONE]}\n");
    user.run("up key.yaml --yes").exits(2).says("key.yaml:3:1").says("`health_check`");
    user.write("size.yaml", "image: a/b:1\nport: 80\nsize: docker-nanno\n");
    user.run("up size.yaml --yes").exits(2).says("size.yaml:3:").says("`docker-nano`");
    assert!(user.ledger().transactions.is_empty());
}

#[test]
fn an_invalid_manifest_or_domain_sends_nothing() {
    let user = User::new();
    user.write("env.yaml", "image: a/b:1\nport: 80\nenv:\n  PATH: /x\n  LD_PRELOAD: y\n");
    for command in ["check env.yaml", "plan env.yaml", "up env.yaml --yes"] {
        user.run(command).exits(2).says("env.yaml:4:").says("env.yaml:5:");
    }
    user.write("domain.yaml", "image: a/b:1\nport: 80\ncustomDomain: not_a domain\n");
    user.run("up domain.yaml --yes").exits(2).says("domain.yaml:3:");
    assert!(user.ledger().transactions.is_empty());
}

#[test]
fn check_needs_no_network_wallet_or_data_folder() {
    let user = User::new();
    user.write("manifest.json", r#"{"image": "a/b:1", "labels": {"com.docker.compose.x": "y"}}"#);
    user.run("check hello.json").exits(0).prints("valid");
    user.run("check --manifest manifest.json --fred v0.13").exits(0);
    user.run("check --manifest manifest.json --fred pr240").exits(2).says("com.docker.compose.");
    assert!(!user.path("data").exists());
}

#[test]
fn a_file_saved_on_windows_or_piped_in_is_the_same_app() {
    let user = User::new();
    user.json("up hello.json --yes");
    user.write("windows/hello.json", format!("\u{feff}{}", HELLO.replace('\n', "\r\n")));
    assert_eq!(user.json("up windows/hello.json")["action"], "unchanged");
    assert_eq!(user.pipe(HELLO, "up - --name hello --json").exits(0).json()["action"], "unchanged");
    user.pipe(HELLO, "up - --yes").exits(2).says("--name");
}

#[test]
fn with_no_file_named_the_usual_one_is_read_and_named_for_its_folder() {
    let user = User::new();
    user.run("plan").exits(2).says("purser.yaml");
    user.write("My Shop/purser.json", HELLO);
    let child = user.command("up --yes --json").current_dir(user.path("My Shop")).spawn().unwrap();
    assert_eq!(crate::user::Ran::from(child).exits(0).json()["name"], "my-shop");
}

#[test]
fn a_file_that_cannot_be_a_spec_is_refused_with_the_cause() {
    let user = User::new();
    user.write("latin.yaml", b"image: caf\xe9\n");
    user.write("huge.yaml", " ".repeat(2 << 20));
    user.run("check absent.yaml").exits(2).says("cannot read absent.yaml");
    user.run("check latin.yaml").exits(2).says("UTF-8");
    user.run("check huge.yaml").exits(2).says("1048576 bytes");
}

#[test]
fn control_characters_in_input_do_not_reach_the_terminal() {
    let user = User::new();
    user.write("escape.json", r#"{"image": "a/b:1", "port": 80, "size": "\u001b[2Jx"}"#);
    for command in ["plan escape.json", "status '\u{1b}[2J'", "check '\u{1b}[2J'", "'\u{1b}[2J'"] {
        user.run(command).exits(2).hides("\u{1b}");
    }
}

#[test]
fn with_json_every_failure_is_one_document() {
    let user = User::new();
    for command in ["up --frobnicate", "up absent.json", "up hello.json --fund lots", "down nothing"] {
        let error = user.run(&format!("{command} --json")).exits(2).json()["error"].take();
        assert!(error["code"].is_string() && error["message"].is_string() && error["details"].is_object(), "{error}");
    }
}

#[test]
fn a_fault_in_the_configuration_names_its_remedy_and_no_value() {
    let user = User::new();
    for (config, command, remedy) in [
        (&b"\xff\xfen\0"[..], "ls", "saved as UTF-8"),
        (b"network = testnet", "ls", "`key = 'text'`"),
        (b"network =\xc2\xa0'sandbox'", "ls", "plain spaces"),
        (b"network = \"\\u001bhunter2\"", "ls", "config.toml:1: this value must be one of `sandbox`"),
        (b"[watch]\nnetwork = 'sandbox'", "ls", "above the first header"),
        (b"[agents.a]\ncommand = ['a']\nkey_file = 'hunter2'", "ls", "above the first header"),
        (b"[agents.a]\ncommand = 'a --key hunter2'", "serve --port 0", "config.toml:2: this value must be a list"),
        (b"[agents.a]\nenv = 'KEY=hunter2'", "serve --port 0", "must be a table"),
        (b"service.max_streams = '5'", "serve --port 0", "a whole number above 0, without quotes"),
    ] {
        user.write("data/config.toml", config);
        user.run(command).exits(2).says(remedy).hides("hunter2");
    }
    user.write("data/config.toml", "[agents.network]\ncommand = ['a']\nenv.network = 'b'");
    user.run("ls").exits(0);
}

#[test]
fn a_manifest_or_a_phrase_in_another_form_is_told_what_to_change() {
    let user = User::new();
    user.write("manifest.json", b"\xff\xfe{\0}\0");
    user.run("check --manifest manifest.json").exits(2).says("save it again as UTF-8");
    for phrase in ["1. zoo\n2. zoo\n", "zoo, zoo", "\"zoo zoo\""] {
        user.pipe(phrase, "wallet import").exits(2).says("no numbers, commas or quotes").hides("zoo");
    }
}

#[test]
fn check_refuses_what_no_container_could_start_with() {
    let user = User::new();
    user.write("app.yaml", format!("image: a/b:1\nport: 80\nenv:\n  KEY: {}\n", "x".repeat(131_080)));
    user.run("check app.yaml").exits(2).says("env.KEY: has 131084 bytes").hides("xxxx");
}
