//! The methods about an app's backups.

use std::sync::Arc;

use purser_protocol::LeaseUuid;

use super::Purser;
use crate::{
    flows::{BackupResult, find_repository_of_spec, run_flow, take_backup},
    model::{
        DeployHooks, Error, FlowHooks, Options, Repositories, Repository, quiet_session,
        spec::{AppName, AppSpec},
    },
    plan::WantedApp,
    reads::{AppBackups, list_backups, repository_of_lease},
};

impl Purser {
    /// Lets it create and read the repositories of apps' backups.
    pub fn with_repositories(mut self, repositories: Arc<dyn Repositories>) -> Self {
        self.client.repositories = Some(repositories);
        self
    }

    /// The repository of a running app, with its password and credentials.
    pub async fn repository(&self, lease: LeaseUuid) -> Result<Repository, Error> {
        repository_of_lease(&quiet_session(&self.client).await?, lease).await
    }

    /// The same for an app that need not run. It asks the hooks for the credentials.
    pub async fn repository_of_spec(
        &self,
        name: AppName,
        spec: AppSpec,
        hooks: &dyn DeployHooks,
        options: &Options,
    ) -> Result<Repository, Error> {
        find_repository_of_spec(&self.client, WantedApp::new(spec, Some(name), options), hooks, options).await
    }

    /// The whole and consistent snapshots in a repository.
    pub async fn backups(&self, repository: &Repository) -> Result<AppBackups, Error> {
        list_backups(&quiet_session(&self.client).await?, repository).await
    }

    /// Restarts an app, has it take a snapshot, and waits until the repository has that. It costs no fee.
    pub async fn take_backup(
        &self,
        lease: LeaseUuid,
        hooks: &dyn FlowHooks<BackupResult>,
        options: &Options,
    ) -> Result<BackupResult, Error> {
        run_flow!(self.client, hooks, options, |session| take_backup(&session, lease, hooks, options).await)
    }
}
