//! Which deployed app an operation is about.

use purser_core::spec::AppName;
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Context, Failure, operations::List};

#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[group(skip)]
pub(crate) struct AppArgument {
    /// The app's name, or its lease's id. The default is the app of the working folder
    pub(crate) app: Option<String>,
}

impl AppArgument {
    /// The app's lease: its open one, else the last that this machine knew.
    pub(crate) async fn find(&self, context: &Context<'_>) -> Result<LeaseUuid, Failure> {
        let app = self.name_or_id(context).await?;
        let hooks = context.hooks();
        let lease = context.unless_aborted(context.purser.reader(&hooks).find_app(&app)).await??;
        match app.parse::<AppName>() {
            Ok(name) if app.parse::<LeaseUuid>().is_err() => context.learn_found_name(lease, name),
            _ => context.recall_name(lease).await,
        }
        Ok(lease)
    }

    pub(crate) async fn name_or_id(&self, context: &Context<'_>) -> Result<String, Failure> {
        match &self.app {
            Some(app) => Ok(app.trim().to_owned()),
            None => Ok(app_of_folder(context).await?.to_string()),
        }
    }

    pub(crate) fn headline(&self, verb: &str) -> String {
        headline(verb, self.app.as_deref())
    }
}

/// As in "Restart blog". A model may have written `app`, so it is repeated only if it is a name or an id.
pub fn headline(verb: &str, app: Option<&str>) -> String {
    let is_well_formed = |app: &&str| app.parse::<LeaseUuid>().is_ok() || app.parse::<AppName>().is_ok();
    format!("{verb} {}", app.filter(is_well_formed).unwrap_or("an app"))
}

/// The name that `up` would use here. The files need not be fit to deploy.
#[cfg(not(target_arch = "wasm32"))]
pub(super) async fn app_of_folder(context: &Context<'_>) -> Result<AppName, Failure> {
    let Some(folder) = context.folder else { return Err(no_app_named(context)) };
    let source = crate::Source::load_aside(folder.request(&super::AppFiles::default())?).await?;
    match source.name() {
        Some(name) => Ok(name.clone()),
        None if source.loaded().file.is_some() => {
            let message = format!("no app was named, and its name could not be read from {}", source.label());
            Err(Failure::bad_input(message).hint(advice_to_name_one(context)))
        }
        None => {
            let message = "no app was named, and this folder has no Compose file or purser.yaml";
            Err(Failure::bad_input(message).hint(advice_to_name_one(context)))
        }
    }
}

#[cfg(target_arch = "wasm32")]
pub(super) async fn app_of_folder(context: &Context<'_>) -> Result<AppName, Failure> {
    Err(no_app_named(context))
}

fn no_app_named(context: &Context<'_>) -> Failure {
    Failure::bad_input("no app was named").hint(advice_to_name_one(context))
}

fn advice_to_name_one(context: &Context<'_>) -> String {
    format!("name one of the apps that {} lists", context.command::<List>())
}
