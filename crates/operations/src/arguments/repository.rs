//! Whose backups an operation is about.

use purser_core::Repository;
use schemars::JsonSchema;
use serde::Deserialize;

use super::AppArgument;
use crate::{Context, Failure};

/// An app, for the sake of its repository.
#[derive(clap::Args, Deserialize, JsonSchema)]
#[group(skip)]
pub struct RepositoryArgument {
    #[command(flatten)]
    #[serde(flatten)]
    app: AppArgument,
}

impl RepositoryArgument {
    /// The running app's repository. Backups matter most when nothing runs, and the working folder's files then name it.
    pub async fn find(&self, context: &Context<'_>) -> Result<Repository, Failure> {
        let of_running_app = async {
            let lease = self.app.find(context).await?;
            Ok::<_, Failure>(context.unless_aborted(context.purser.repository(lease)).await??)
        };
        match of_running_app.await {
            Ok(repository) => Ok(repository),
            Err(failure) => self.of_folder(context).await.unwrap_or(Err(failure)),
        }
    }

    /// `None` unless the folder has this app, with backups.
    #[cfg(not(target_arch = "wasm32"))]
    async fn of_folder(&self, context: &Context<'_>) -> Option<Result<Repository, Failure>> {
        let mut request = context.folder?.request(&super::AppFiles::default()).ok()?;
        // The app may have been deployed from these files under another name.
        if let Some(app) = &self.app.app {
            request = request
                .name(app.trim().parse().ok().filter(|_| app.trim().parse::<purser_protocol::LeaseUuid>().is_err())?);
        }
        let source = crate::Source::load_aside(request).await.ok()?;
        let spec = source.spec().ok().filter(|spec| spec.has_backups())?;
        let found =
            context.purser.repository_of_spec(source.name()?.clone(), spec, context.host, &context.options).await;
        Some(found.map_err(Failure::from))
    }

    #[cfg(target_arch = "wasm32")]
    async fn of_folder(&self, _: &Context<'_>) -> Option<Result<Repository, Failure>> {
        None
    }
}
