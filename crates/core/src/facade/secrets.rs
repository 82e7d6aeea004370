//! The methods about an app's secrets.

use purser_protocol::LeaseUuid;

use super::Purser;
use crate::{
    flows::{AppSecret, SecretResult, find_secrets_for_deploy, list_secrets, read_secret, run_flow, set_secret},
    model::{
        DeployHooks, Error, FlowHooks, Options, SecretName, SecretValue, quiet_session,
        spec::{AppName, AppSpec},
    },
    plan::WantedApp,
};

impl Purser {
    /// The names of a running app's secrets, and the services that use each.
    pub async fn secrets(&self, lease: LeaseUuid) -> Result<Vec<AppSecret>, Error> {
        list_secrets(&quiet_session(&self.client).await?, lease).await
    }

    /// The value of one of a running app's secrets.
    pub async fn secret(&self, lease: LeaseUuid, name: &SecretName) -> Result<SecretValue, Error> {
        read_secret(&quiet_session(&self.client).await?, lease, name).await
    }

    /// Gives a secret another value, and restarts the app with it. It costs no fee.
    ///
    /// A database keeps the password that it was first started with.
    pub async fn set_secret(
        &self,
        lease: LeaseUuid,
        name: SecretName,
        value: SecretValue,
        hooks: &dyn FlowHooks<SecretResult>,
        options: &Options,
    ) -> Result<SecretResult, Error> {
        run_flow!(self.client, hooks, options, |session| {
            set_secret(&session, lease, name, value, hooks, options).await
        })
    }

    /// The secrets that a deploy of this spec would have, for a host that searches its builds for them.
    ///
    /// It asks the hooks for each that is missing and is not generated, unless `may_ask` is false.
    #[doc(hidden)]
    pub async fn secrets_for_deploy(
        &self,
        name: AppName,
        spec: AppSpec,
        hooks: &dyn DeployHooks,
        may_ask: bool,
        options: &Options,
    ) -> Result<Vec<(SecretName, SecretValue)>, Error> {
        find_secrets_for_deploy(&self.client, WantedApp::new(spec, Some(name), options), hooks, may_ask, options).await
    }
}
