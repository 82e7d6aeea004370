//! Backups through the npm package.

use std::env;

use super::{bucket::ADDRESS, engine::Engine, network::Network};
use crate::{npm_project::Project, user::Ran};

fn a_program_gives_an_app_its_first_backup_and_restores_it_with_no_engine(engine: &Engine) {
    let (network, bucket, project) = (Network::start(engine), engine.bucket(), Project::install());
    let mut folders = env::split_paths(&env::var_os("PATH").unwrap()).collect::<Vec<_>>().into_iter();
    let node = folders.find_map(|folder| Some(folder.join("node")).filter(|node| node.is_file())).unwrap();
    let run = |mode: &str, has_login: bool, builder: &str| {
        let mut tenant = if has_login { network.developer_with_login() } else { network.developer() };
        bucket.give_credentials(&mut tenant);
        let mut command = tenant.program(&node, &project.folder());
        command.env("NODE_EXTRA_CA_CERTS", engine.registry().authority()).env("PURSER_BUILDER", builder);
        command.args(["tests/keeper.js", mode, &format!("s3:http://{ADDRESS}:9000/backups")]);
        Ran::from(command.spawn().unwrap())
    };
    run("first", false, engine.program).exits(1).says("no image could be derived").says("Nothing was paid");
    network.assert_nothing_is_paid();
    let address = run("first", true, engine.program).exits(0).stdout;
    assert_eq!(engine.page(address.trim()), "first\nfirst");

    let lease = network.owner.user.ledger().leases[0].uuid;
    network.owner.user.sandbox().close(lease, "backend storage lost").unwrap();
    let address = run("restored", false, "none").exits(0).stdout;
    assert_eq!(engine.page(address.trim()), "first\nfirst\nrestored");
}

on_each_engine!(docker: a_program_gives_an_app_its_first_backup_and_restores_it_with_no_engine);
