//! A served sandbox on an engine's machine, whose clients push as they would on a real network.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    engine::{Engine, Server, Tenant},
    registry,
};

pub(super) struct Network<'a> {
    engine: &'a Engine,
    variables: BTreeMap<String, String>,
    _server: Server,
    pub(super) owner: Tenant<'a>,
}

impl<'a> Network<'a> {
    pub(super) fn start(engine: &'a Engine) -> Self {
        let owner = engine.user();
        let (server, variables) = owner.serve("");
        Self { engine, variables, _server: server, owner }
    }

    /// Someone with the wallet, a repository to push to, an empty data folder, and no login.
    pub(super) fn developer(&self) -> Tenant<'a> {
        let mut tenant = self.engine.developer();
        self.variables.iter().for_each(|(name, value)| tenant.user.set(name, value));
        tenant.repository = Some("ghcr.io/me/shop");
        tenant
    }

    pub(super) fn developer_with_login(&self) -> Tenant<'a> {
        let tenant = self.developer();
        let login = json!({"auth": registry::LOGIN});
        let logins = json!({"auths": {"ghcr.io": login, "https://index.docker.io/v1/": login}});
        tenant.user.write(".docker/config.json", logins.to_string());
        tenant
    }

    #[track_caller]
    pub(super) fn assert_nothing_is_paid(&self) {
        assert!(self.owner.user.ledger().leases.is_empty());
    }

    /// As the first lease's manifest names it.
    pub(super) fn running_image(&self, service: &str) -> String {
        let manifest = self.owner.user.ledger().leases.remove(0).running.unwrap();
        serde_json::from_slice::<Value>(&manifest).unwrap()["services"][service]["image"].as_str().unwrap().to_owned()
    }
}
