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
    let apps = terminal.read(purser.reader(&terminal).statuses(all)).await;
    let apps = apps.map_err(|error| terminal.explain(error))?;
    for (name, leases) in open_leases_by_name(&apps).into_iter().filter(|&(_, leases)| leases > 1) {
        output::warn(format!(
            "{name} has {leases} open leases, and each is billed while it is active. Unless a deploy is replacing one \
             now, run {} with its file, which keeps the one that fits, or end the spare one with {}.",
            terminal.command("up"),
            terminal.command("down LEASE")
        ));
    }
    for status in apps.iter().filter(|status| status.closes_at_next_failure || status.closes_by.is_some()) {
        let lease = status.app.lease_uuid;
        terminal.learn_name(lease, status.app.name.clone());
        status.warnings.iter().for_each(|warning| output::warn(format!("{}: {warning}", terminal.app(lease))));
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

fn row(status: &AppStatus, denoms: &DenomMap) -> [String; 8] {
    let AppStatus { app, urls, ports, credit, .. } = status;
    let ports: Vec<_> = ports.iter().map(|port| port.address.clone()).collect();
    let addresses = if urls.is_empty() { &ports } else { urls };
    let is_open = !app.lease_state.is_terminal();
    let others = if addresses.len() > 1 { format!(" and {} more", addresses.len() - 1) } else { String::new() };
    [
        or_dash(app.name.as_ref()),
        match status.closes_by {
            Some(_) => format!("{}; about to be closed", status.status),
            None if status.closes_at_next_failure => format!("{}; next failure closes it", status.status),
            None => status.status.clone(),
        },
        app.sizes.join(", "),
        or_dash(is_open.then(|| denoms.format_all(&app.per_hour))),
        or_dash(credit.iter().filter_map(|line| line.runway_seconds).min().map(describe_runway)),
        app.lease_uuid.to_string(),
        or_dash(is_open.then(|| app.custom_domains.join(", "))),
        or_dash(addresses.first().map(|address| format!("{address}{others}"))),
    ]
}
