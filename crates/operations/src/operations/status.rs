//! `status`.

use jiff::Timestamp;
use purser_core::{Advice, AppStatus, BackupState, BackupStatus, DenomMap, Glance};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation,
    arguments::AppArgument,
    text::{Screen, credit_lasts, minute, monthly},
};

/// Says whether an app runs, where, and at what cost.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Status {
    #[command(flatten)]
    #[serde(flatten)]
    app: AppArgument,
}

/// An app's status. The records that it was made from are no part of its JSON form.
#[derive(JsonSchema)]
#[schemars(with = "AppStatus")]
pub struct StatusWithRecords(pub Glance);

impl Serialize for StatusWithRecords {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.status.serialize(serializer)
    }
}

impl Operation for Status {
    const DECLARATION: &Declaration = &Declaration {
        name: "status",
        command: "status",
        other_commands: &["show", "info", "inspect"],
        title: "Show an app's state and address",
        summary: "Show whether an app runs, where, and what it costs",
        description: "Shows whether a deployed app runs, its URLs and ports, each service's size and replicas, and \
            what it has cost. `warnings` say what is about to become of its lease or its data.",
        effect: Effect::Reads,
        journal: JournalUse::Kept,
        examples: &[("Show this folder's app", "status"), ("Show an app by its name", "status hello")],
    };

    type Output = StatusWithRecords;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let lease = self.app.find(context).await?;
        let glance = context.purser.reader(&context.hooks()).glance(lease).await?;
        context.learn_name(lease, glance.status.app.name.clone());
        Ok(StatusWithRecords(glance))
    }

    fn text(&self, output: &Self::Output, context: &Context<'_>) -> Screen {
        let status = &output.0.status;
        let lease = status.app.lease_uuid;
        let mut screen = Screen::default();
        screen.data_rows(rows(status, context));
        screen.gap();
        status.warnings.iter().for_each(|warning| screen.warn(warning));
        context.named_steps(&status.advice).into_iter().for_each(|steps| screen.hint(steps));
        if let Some(cause) = &status.unknown_because {
            screen.say(format!("Whether it runs is unknown: {cause}."));
        }
        if !status.running {
            context
                .further_step(&Advice::SeeDoctor { lease_uuid: lease })
                .into_iter()
                .for_each(|step| screen.hint(step));
        }
        screen
    }

    fn links(output: &Self::Output) -> Vec<String> {
        output.0.status.urls.clone()
    }
}

fn rows(status: &AppStatus, context: &Context<'_>) -> Vec<(&'static str, String)> {
    let app = &status.app;
    let mut rows = vec![("App", context.app(app.lease_uuid)), ("Status", status.status.clone())];
    rows.extend(status.urls.iter().map(|url| ("Address", url.clone())));
    rows.extend(status.database_urls.iter().map(|url| ("Database", url.clone())));
    rows.extend(app.custom_domains.iter().map(|domain| ("Domain", domain.clone())));
    let ports = status.ports.iter().map(|port| format!("{} {} at {}", port.service, port.port, port.address));
    rows.extend(ports.map(|port| ("Port", port)));
    let services = app.services.iter().map(|it| format!("{}: {} x {}", it.name, it.replicas, it.size));
    rows.extend(services.map(|service| ("Service", service)));
    rows.extend(status.backup.as_ref().map(|backup| ("Backup", describe_backup(backup))));
    rows.push(("Cost", cost(status, context.denoms())));
    rows.extend(status.credit_runs_out_at.map(|at| ("Credit", describe_credit(at, status))));
    if context.is_verbose() {
        rows.push(("Lease", format!("{}, {}", app.lease_uuid, app.lease_state)));
        rows.push(("Created", format!("{} UTC", minute(app.created_at))));
        rows.push(("Provider", app.provider_uuid.to_string()));
    }
    rows
}

fn describe_backup(backup: &BackupStatus) -> String {
    match (backup.last_good, backup.state) {
        (Some(time), _) => format!("last good snapshot {} UTC", minute(time)),
        (None, BackupState::Awaited) => "the first snapshot is on its way".to_owned(),
        (None, BackupState::Late) => "no snapshot yet".to_owned(),
        (None, _) => "no snapshot is known".to_owned(),
    }
}

fn describe_credit(runs_out_at: Timestamp, status: &AppStatus) -> String {
    format!(
        "It lasts {}.\nThen the lease closes, and its data is destroyed.",
        credit_lasts(runs_out_at, &status.credit)
    )
}

fn cost(status: &AppStatus, denoms: &DenomMap) -> String {
    let so_far = match &status.cost_so_far {
        Some(coins) if coins.is_empty() => "nothing".to_owned(),
        Some(coins) => denoms.format_all(coins),
        None => "an unknown amount".to_owned(),
    };
    match status.app.lease_state.is_terminal() {
        true => format!("{so_far} in all"),
        false => format!("{} a month; {so_far} so far", monthly(&status.app.per_hour, denoms)),
    }
}
