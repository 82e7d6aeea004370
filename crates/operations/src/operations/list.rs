//! `ls`.

use indexmap::IndexMap;
use purser_core::{AppStatus, DenomMap, spec::AppName};
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Down, Up};
use crate::{
    Context, Declaration, Effect, Failure, JournalUse, Operation, Suggestion,
    text::{Screen, Table, credit_lasts, monthly, or_dash},
};

/// The width of a terminal that nobody has resized.
const COLUMNS: usize = 80;

/// Lists the wallet's apps.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[serde(default)]
pub struct List {
    /// Include the apps that have ended
    #[arg(long, short)]
    all: bool,
    /// Include the apps of the wallet's accounts
    #[arg(long)]
    accounts: bool,
}

impl Operation for List {
    const DECLARATION: &Declaration = &Declaration {
        name: "list",
        command: "ls",
        other_commands: &["list", "ps", "apps"],
        title: "List the apps",
        summary: "List this wallet's apps",
        description: "Lists the user's deployed apps, each with its name, the UUID of its lease (the rental that runs \
            it), whether it runs, its URLs, its size and what an hour of it costs.",
        effect: Effect::Reads,
        journal: JournalUse::Kept,
        examples: &[("List the apps that are being paid for", "ls"), ("Every app that the wallet has had", "ls --all")],
    };

    type Output = Vec<AppStatus>;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let mut apps = context.purser.reader(&context.hooks()).statuses(self.all).await?;
        if self.accounts {
            apps.extend(context.purser.statuses_of_accounts(self.all).await?);
        }
        apps.iter().for_each(|status| context.learn_name(status.app.lease_uuid, status.app.name.clone()));
        Ok(apps)
    }

    fn text(&self, apps: &Self::Output, context: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        if apps.is_empty() {
            let owner =
                context.purser.acting_account().map_or("This wallet".to_owned(), |name| format!("The account {name}"));
            screen.say(format!("{owner} has no {}apps.", if self.all { "" } else { "open " }));
            return screen;
        }
        screen.table(table(apps, context));
        screen.gap();
        let own = apps.iter().filter(|status| status.account.is_none());
        let soonest = own.filter_map(|status| Some((status.credit_runs_out_at?, &status.credit)));
        if let Some((until, credit)) = soonest.min_by_key(|(until, _)| *until) {
            screen.say(format!("Credit lasts {}.", credit_lasts(until, credit)));
        }
        for (name, leases) in open_leases_by_name(apps).into_iter().filter(|(_, leases)| leases.len() > 1) {
            screen.warn(describe_duplicates(name, &leases, context));
        }
        for status in apps.iter().filter(|status| is_at_risk(status) || !status.restarts.is_empty()) {
            let account = status.account.as_ref().map(|name| format!(" of the account {name}")).unwrap_or_default();
            let app = context.app(status.app.lease_uuid) + &account;
            status.warnings.iter().for_each(|warning| screen.warn(format!("{app}: {warning}")));
        }
        screen
    }
}

fn table(apps: &[AppStatus], context: &Context<'_>) -> Table {
    let has_accounts = apps.iter().any(|status| status.account.is_some());
    let mut header = Vec::from_iter(has_accounts.then_some("ACCOUNT"));
    header.extend(["NAME", "ADDRESS", "STATE", "A MONTH"]);
    let rows = apps.iter().map(|status| {
        let account = has_accounts.then(|| or_dash(status.account.as_ref()));
        account.into_iter().chain(row(status, context.denoms())).collect::<Vec<_>>()
    });
    if !context.is_verbose() {
        return Table::new(&header, rows).within(COLUMNS);
    }
    let with_ids = |(row, AppStatus { app, .. }): (Vec<String>, &AppStatus)| {
        [row, vec![app.sizes.join(", "), app.lease_uuid.to_string(), or_dash(Some(app.custom_domains.join(", ")))]]
            .concat()
    };
    header.extend(["SIZE", "LEASE", "DOMAIN"]);
    Table::new(&header, rows.zip(apps).map(with_ids))
}

fn row(status: &AppStatus, denoms: &DenomMap) -> Vec<String> {
    let app = &status.app;
    // An app with no name can be addressed only by its lease's id.
    let name = app.name.as_ref().map_or_else(|| app.lease_uuid.to_string(), AppName::to_string);
    let state = if is_at_risk(status) { format!("{}, at risk", status.status) } else { status.status.clone() };
    if app.lease_state.is_terminal() {
        // Its name may lead to a newer lease, so `restore` needs the id.
        let id = app.name.as_ref().map(|_| format!("lease {}", app.lease_uuid));
        return vec![name, or_dash(id), state, "-".to_owned()];
    }
    // Whether a custom domain's DNS record has been made is not known, so the provider's own address is shown.
    vec![name, or_dash(status.urls.first()), state, monthly(&app.per_hour, denoms)]
}

fn is_at_risk(status: &AppStatus) -> bool {
    status.closes_at_next_failure || status.closes_by.is_some()
}

fn open_leases_by_name(apps: &[AppStatus]) -> IndexMap<&AppName, Vec<LeaseUuid>> {
    let mut leases = IndexMap::<_, Vec<_>>::new();
    // An account's app may well have the name of one of the wallet's.
    let own = apps.iter().filter(|status| status.account.is_none());
    for AppStatus { app, .. } in own.filter(|status| !status.app.lease_state.is_terminal()) {
        if let Some(name) = &app.name {
            leases.entry(name).or_default().push(app.lease_uuid);
        }
    }
    leases
}

fn describe_duplicates(name: &AppName, leases: &[LeaseUuid], context: &Context<'_>) -> String {
    format!(
        "{name} has {} open leases, and each is billed while it is active: {}. Unless a deploy is replacing one now, \
         run {} with its file, which keeps the one that fits, or end the spare one with {}.",
        leases.len(),
        leases.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
        context.command::<Up>(),
        context.dialect.command(&Suggestion::of::<Down>().value("app", "LEASE")),
    )
}
