//! `purser status`.

use purser_core::describe_credit_ending;

use super::{AppArgument, Context, credit, denoms, or_dash};
use crate::{failure::Failure, output, wiring::Records};

pub(super) async fn run(app: AppArgument, context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = context.connect(Records::Kept)?;
    let lease = app.find(&purser, &terminal).await?;
    let glance = terminal.read(purser.reader(&terminal).glance(lease)).await;
    let status = glance.map_err(|error| terminal.explain(error))?.status;
    terminal.learn_name(lease, status.app.name.clone());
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
            rows.extend(status.credit_runs_out_at.map(|at| ("", describe_credit_ending(at))));
        }
        rows.extend(status.warnings.iter().map(|warning| ("Warning", warning.clone())));
        output::table(rows.into_iter().map(|(label, value)| [label.to_owned(), value]))
    })?;
    let doctor = terminal.command_on("doctor", lease);
    match &status.unknown_because {
        Some(cause) => output::say(format!("\nWhether it runs is unknown: {cause}. {doctor} says what is known.")),
        None if !status.running => output::say(format!("\n{doctor} says why it is not running.")),
        None => {}
    }
    if let Some(rescue) = status.rescue {
        output::say(format!("{}.", terminal.rescue(rescue, lease)));
    }
    Ok(())
}
