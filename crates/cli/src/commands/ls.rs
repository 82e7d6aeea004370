//! `purser ls`.

use indexmap::IndexMap;
use purser_core::{AppStatus, DenomMap, describe_runway, spec::AppName};

use super::{Context, denoms, or_dash};
use crate::{failure::Failure, output, wiring::Records};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Include leases that have ended
    #[arg(long, short)]
    all: bool,
}

pub(super) async fn run(Arguments { all }: Arguments, context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = context.connect(Records::Kept)?;
    let apps = if all { purser.all_statuses().await } else { purser.statuses().await };
    let apps = apps.map_err(|error| terminal.explain(error))?;
    for (name, leases) in open_leases_by_name(&apps).into_iter().filter(|&(_, leases)| leases > 1) {
        output::warn(format!(
            "{name} has {leases} open leases, and each is billed while it is active. Unless a deploy is replacing one \
             now, run {} with its file, which keeps the one that fits, or end the spare one with {}.",
            terminal.command("up"),
            terminal.command("down LEASE")
        ));
    }
    context.print(&apps, || {
        if apps.is_empty() {
            output::say(format!("This wallet has no {}apps.", if all { "" } else { "open " }));
            return String::new();
        }
        let header = ["NAME", "STATE", "SIZE", "PER HOUR", "RUNWAY", "LEASE", "DOMAIN", "ADDRESS"].map(String::from);
        output::table([header].into_iter().chain(apps.iter().map(|status| row(status, denoms(&purser)))))
    })
}

fn open_leases_by_name(apps: &[AppStatus]) -> IndexMap<&AppName, usize> {
    let mut counts = IndexMap::new();
    let open = apps.iter().filter(|status| !status.app.lease_state.is_terminal());
    open.filter_map(|status| status.app.name.as_ref()).for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}

fn row(AppStatus { app, status, urls, credit, .. }: &AppStatus, denoms: &DenomMap) -> [String; 8] {
    let is_open = !app.lease_state.is_terminal();
    let others = if urls.len() > 1 { format!(" and {} more", urls.len() - 1) } else { String::new() };
    [
        or_dash(app.name.as_ref()),
        status.clone(),
        app.sizes.join(", "),
        or_dash(is_open.then(|| denoms.format_all(&app.per_hour))),
        or_dash(credit.iter().filter_map(|line| line.runway_seconds).min().map(describe_runway)),
        app.lease_uuid.to_string(),
        or_dash(is_open.then(|| app.custom_domains.join(", "))),
        or_dash(urls.first().map(|url| format!("{url}{others}"))),
    ]
}
