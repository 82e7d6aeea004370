//! `purser status`.

use super::{AppArgument, Context, credit, denoms, or_dash};
use crate::{failure::Failure, output, wiring::Records};

pub(super) async fn run(app: AppArgument, context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = context.connect(Records::Kept)?;
    let lease = app.find(&purser, &terminal).await?;
    let status = purser.status(lease).await.map_err(|error| terminal.explain(error))?;
    let (app, denoms) = (&status.app, denoms(&purser));
    context.print(&status, || {
        let mut rows = vec![("App", or_dash(app.name.as_ref())), ("Status", status.status.clone())];
        rows.extend(status.urls.iter().map(|url| ("Address", url.clone())));
        let ports = status.ports.iter().map(|port| format!("{} {} at {}", port.service, port.port, port.address));
        rows.extend(ports.map(|port| ("Port", port)));
        rows.extend(app.custom_domains.iter().map(|domain| ("Domain", domain.clone())));
        rows.push(("Lease", format!("{lease}, {}", app.lease_state)));
        rows.push(("Created", format!("{:.0}", app.created_at)));
        rows.push(("Provider", app.provider_uuid.to_string()));
        rows.push(("Size", app.sizes.join(", ")));
        if !app.lease_state.is_terminal() {
            rows.push(("Cost", format!("{}/hour", denoms.format_all(&app.per_hour))));
            rows.extend(status.credit.iter().map(|line| ("Credit", credit::describe(line, denoms))));
        }
        output::table(rows.into_iter().map(|(label, value)| [label.to_owned(), value]))
    })?;
    if !status.running {
        let app = app.name.as_ref().map_or_else(|| lease.to_string(), ToString::to_string);
        output::say(format!("\n{} says why it is not running.", terminal.command(&format!("doctor {app}"))));
    }
    Ok(())
}
