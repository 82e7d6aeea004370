//! `purser ls`.

use purser_core::{AppStatus, DenomMap, describe_runway};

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
    context.print(&apps, || {
        if apps.is_empty() {
            output::say(format!("This wallet has no {}apps.", if all { "" } else { "open " }));
            return String::new();
        }
        let header = ["NAME", "STATE", "SIZE", "PER HOUR", "RUNWAY", "LEASE", "DOMAIN", "ADDRESS"].map(String::from);
        output::table([header].into_iter().chain(apps.iter().map(|status| row(status, denoms(&purser)))))
    })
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
