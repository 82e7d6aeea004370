//! `releases`.

use purser_core::{AppRelease, ReleaseOutcome, Subject};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation,
    arguments::AppArgument,
    text::{Screen, minute, or_dash},
};

/// Lists what was deployed to an app, and when.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Releases {
    #[command(flatten)]
    #[serde(flatten)]
    app: AppArgument,
}

impl Operation for Releases {
    const DECLARATION: &Declaration = &Declaration {
        name: "releases",
        command: "releases",
        other_commands: &["versions", "revisions"],
        title: "List an app's versions",
        summary: "List what was deployed to an app, and when",
        description: "Lists the versions of a deployed app, oldest first, each with its images, what changed and \
            whether it worked. The values of environment variables are never included.",
        effect: Effect::Reads,
        journal: JournalUse::Kept,
        examples: &[("See what `rollback` would go back to", "releases hello")],
    };

    type Output = purser_core::Releases;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        Ok(context.purser.releases(self.app.find(context).await?).await?)
    }

    fn text(&self, listed: &Self::Output, context: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        if listed.releases.is_empty() {
            screen.say(format!("The provider lists no release of {}.", context.app(listed.lease_uuid)));
        } else {
            screen.log(["RELEASE", "TIME (UTC)", "STATE", "CHANGE"], listed.releases.iter().map(row).collect());
        }
        screen
    }
}

fn row(release: &AppRelease) -> [String; 4] {
    let state = match release.outcome {
        ReleaseOutcome::Deploying => "starting",
        ReleaseOutcome::Active => "last good",
        ReleaseOutcome::Superseded => "earlier",
        ReleaseOutcome::Failed => "failed",
        _ => "unknown",
    };
    let mut changes: Vec<_> = match &release.differences {
        None => release.images.iter().map(|(service, image)| format!("{service}: {image}")).collect(),
        Some(differences) if differences.is_empty() => vec!["as the last release that worked".to_owned()],
        Some(differences) => {
            let (steps, others): (Vec<_>, Vec<_>) =
                differences.iter().partition(|it| it.subject == Subject::Hold || it.marks_move());
            let step = match steps.iter().any(|it| it.marks_move()) {
                true => "a step in moving its data",
                false => "services were held back, or let start",
            };
            others.iter().map(ToString::to_string).chain(steps.first().map(|_| step.to_owned())).collect()
        }
    };
    changes.extend(release.failure.clone());
    [release.number.to_string(), or_dash(release.created_at.map(minute)), state.to_owned(), changes.join("\n")]
}
