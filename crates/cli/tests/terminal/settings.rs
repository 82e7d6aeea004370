//! Paths in settings, the files that they name, and the proxy.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    os::unix::fs::symlink,
    sync::mpsc,
    thread,
    time::Duration,
};

use nix::{sys::stat::Mode, unistd::mkfifo};

use crate::user::{Node, User};

#[test]
fn a_tilde_is_the_home_folder_and_its_limits_apply() {
    for (home, config) in [("~/pd", "pd/config.toml"), ("~//pd", "pd/config.toml"), (" ~ ", "config.toml")] {
        let mut user = User::new();
        user.set("PURSER_HOME", home);
        user.write(config, "[limits]\ncredit_per_day = '1 PWR'");
        user.run("credit fund 5PWR --yes").exits(1).says("`credit_per_day` is 1 PWR");
        assert!(!user.path("~").exists());
    }
}

#[test]
fn a_path_that_was_meant_for_a_shell_is_refused_and_makes_no_folder() {
    for name in ["PURSER_HOME", "MANIFEST_KEY_FILE"] {
        for path in ["$HOME/pd", "${HOME}/pd", "%USERPROFILE%/pd", "~me/pd", "\"~/pd\""] {
            let mut user = User::new();
            user.set(name, path);
            user.set("MANIFEST_KEY_PASSWORD", "long enough");
            user.run("wallet new").exits(2).says(name).says("only a shell");
            assert_eq!(fs::read_dir(user.path("")).unwrap().count(), 1, "{name}={path}");
        }
    }
}

#[test]
fn the_watchs_program_may_be_in_the_home_folder() {
    let user = User::new();
    user.run("up hello.json --yes").exits(0);
    user.sandbox().drop_workload(user.ledger().leases[0].uuid).unwrap();
    symlink("/bin/sh", user.path("sh")).unwrap();
    user.write("data/config.toml", "watch.command = ['~/sh', '-c', 'echo told >told']");
    user.run("watch --once").exits(1);
    assert!(user.path("told").exists());
}

#[test]
fn no_file_of_settings_is_read_without_end() {
    let node = Node::start(Duration::ZERO, "");
    // Token names only change how amounts are shown, so their file's fault is a warning.
    let settings =
        [(None, 2), (Some("SSL_CERT_FILE"), 2), (Some("MANIFEST_KEY_FILE"), 1), (Some("MANIFEST_CHAIN_DATA_FILE"), 0)];
    for (variable, status) in settings {
        let mut user = node.user();
        let path = user.path(if variable.is_some() { "data/setting" } else { "data/config.toml" });
        if let Some(variable) = variable {
            user.set(variable, "~/data/setting");
        }
        fs::create_dir(user.path("data")).unwrap();
        mkfifo(&path, Mode::S_IRWXU).unwrap();
        user.run("credit").exits(status).says("not an ordinary file");
        fs::remove_file(&path).unwrap();
        fs::File::create(&path).unwrap().set_len(1 << 30).unwrap();
        user.run("credit").exits(status).says("it is over");
    }
}

#[test]
fn the_proxy_is_used_although_the_node_is_on_plain_http() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = proxy.local_addr().unwrap();
    let (sender, requests) = mpsc::channel();
    // It notes what it is asked for, and hangs up.
    thread::spawn(move || {
        for stream in proxy.incoming().map_while(Result::ok) {
            let mut line = Vec::new();
            BufReader::new(&stream).read_until(b'\n', &mut line).ok();
            sender.send(String::from_utf8_lossy(&line).into_owned()).ok();
        }
    });
    let node = Node::start(Duration::ZERO, "");
    let mut user = node.user();
    // The faucet is at the proxy's own address, so a request that missed it reaches nothing else.
    user.set("HTTPS_PROXY", &format!("http://{address}"));
    user.set("PURSER_FAUCET_URL", &format!("https://{address}"));
    user.run("wallet faucet").exits(1).says("through the proxy");
    let asked: Vec<_> = requests.try_iter().collect();
    assert!(
        !asked.is_empty() && asked.iter().all(|line| line.starts_with(&format!("CONNECT {address} "))),
        "{asked:?}"
    );
}

#[test]
fn an_app_with_volumes_gets_the_cheapest_size_that_the_sandbox_or_the_settings_give_disk() {
    let node = Node::start(Duration::ZERO, "");
    for user in [User::new(), node.user()] {
        user.write(
            "db.yaml",
            "services: {db: {image: 'postgres:17', volumes: ['data:/var/lib/postgresql/data']}}\nvolumes: {data: {}}",
        );
        let size_with = |config: &str| {
            user.write("data/config.toml", format!("[sizes_with_disk]\n{config}"));
            user.json("plan db.yaml")["leaseItems"][0]["sku"]["name"].take()
        };
        assert_eq!(size_with("mainnet = ['docker-nano']"), "docker-small");
        assert_eq!(size_with("sandbox = ['docker-nano']"), "docker-nano");
        for (config, complaint) in [("mainet = ['a']", "is no network"), ("docker-small = true", "not a list")] {
            user.write("data/config.toml", format!("[sizes_with_disk]\n{config}"));
            user.run("plan db.yaml").exits(2).says(complaint);
        }
    }
}
