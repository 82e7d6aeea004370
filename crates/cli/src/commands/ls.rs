//! `purser ls`.

use purser_core::App;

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
    let apps = if all { purser.all_apps().await } else { purser.apps().await };
    let apps = apps.map_err(|error| terminal.explain(error))?;
    context.print(&apps, || {
        if apps.is_empty() {
            output::say(format!("This wallet has no {}apps.", if all { "" } else { "open " }));
            return String::new();
        }
        let row = |app: &App| {
            [
                or_dash(app.name.as_ref()),
                app.lease_state.to_string(),
                app.sizes.join(", "),
                or_dash((!app.lease_state.is_terminal()).then(|| denoms(&purser).format_all(&app.per_hour))),
                app.lease_uuid.to_string(),
                or_dash((!app.lease_state.is_terminal()).then(|| app.custom_domains.join(", "))),
            ]
        };
        let header = ["NAME", "STATE", "SIZE", "PER HOUR", "LEASE", "DOMAIN"].map(String::from);
        output::table([header].into_iter().chain(apps.iter().map(row)))
    })
}
