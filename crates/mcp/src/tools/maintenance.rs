//! Restarting, rolling back and restoring.

use purser_core::{Error, ReleaseResult};
use serde_json::json;

use super::{LEASE, views};
use crate::{
    Output, Tool,
    arguments::{Kind, required},
    tool::Effect,
    toolbox::Context,
};

const RELEASE: &[(&str, &str)] = &[
    ("lease_uuid", "string"),
    ("status", "string"),
    ("release?", "integer"),
    ("urls?", "array"),
    ("warnings?", "array"),
];

pub(super) const TOOLS: &[Tool] = &[
    Tool {
        name: "restart_app",
        title: "Restart an app",
        description: "Recreates a deployed app's containers, unchanged, and waits until it runs again. It is briefly \
            down, and loses what it kept outside its volumes. There is no fee. The user is asked first.",
        effect: Effect::Changes { is_destructive: false, is_idempotent: false },
        parameters: &[LEASE],
        results: RELEASE,
        run: |context| Box::pin(restart(context)),
    },
    Tool {
        name: "rollback_app",
        title: "Return an app to its previous version",
        description: "Puts a deployed app back on the version that it ran before its last update, and waits until it \
            runs. Stored data is not rolled back. There is no fee. The user is asked first.",
        effect: Effect::Changes { is_destructive: true, is_idempotent: false },
        parameters: &[LEASE],
        results: RELEASE,
        run: |context| Box::pin(roll_back(context)),
    },
    Tool {
        name: "restore_app",
        title: "Bring a closed app back with its data",
        description: "Starts a closed app again on a new lease (a new rental, billed until it is closed), with the data \
            that its provider has kept. Few providers keep any, and only for a time: app_status shows \
            `retained_until` if this one has. It costs a fee, and the user is asked first.",
        effect: Effect::Changes { is_destructive: false, is_idempotent: false },
        parameters: &[required("source_lease_uuid", Kind::Text, "The UUID of the closed lease, or its app's name.")],
        results: &[
            ("lease_uuid", "string"),
            ("source_lease_uuid", "string"),
            ("status", "string"),
            ("ready?", "object"),
            ("creditRunsOutAt?", "string"),
        ],
        run: |context| Box::pin(restore(context)),
    },
];

async fn restart(context: &Context<'_>) -> Result<Output, Error> {
    let lease = context.lease("lease_uuid").await?;
    Ok(released(
        &context.app(lease).await?,
        context.purser()?.restart(lease, &context.hooks(), &context.options).await?,
    ))
}

async fn roll_back(context: &Context<'_>) -> Result<Output, Error> {
    let lease = context.lease("lease_uuid").await?;
    Ok(released(
        &context.app(lease).await?,
        context.purser()?.rollback(lease, &context.hooks(), &context.options).await?,
    ))
}

fn released(app: &str, ReleaseResult { result, release, .. }: ReleaseResult) -> Output {
    let content = json!({"lease_uuid": result.lease_uuid, "status": "ready", "release": release, "urls": result.urls});
    let warnings = views::present(json!({"warnings": (!result.warnings.is_empty()).then_some(&result.warnings)}));
    Output::new(views::merged(content, warnings), views::running(&format!("Release {release} of {app}"), &result))
}

async fn restore(context: &Context<'_>) -> Result<Output, Error> {
    let source = context.lease("source_lease_uuid").await?;
    let purser = context.purser()?;
    let result = purser.restore(source, &context.hooks(), &context.options).await?;
    let content =
        json!({"lease_uuid": result.lease_uuid, "source_lease_uuid": source, "status": "ready", "ready": result});
    let name = purser.known_name(result.lease_uuid).await;
    let subject = name.map_or_else(|| "The restored app".to_owned(), |name| format!("The restored app {name}"));
    Ok(views::deployed(content, &subject, &result, &purser).await)
}
