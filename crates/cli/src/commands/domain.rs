//! `purser domain`.

use purser_core::{DomainArgs, DomainResult, Purser, Topic};
use purser_protocol::{LeaseUuid, text::clean_to};

use super::{AppArgument, Context};
use crate::{failure::Failure, output, terminal::Terminal, wiring::Records};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Claim a domain for an app
    Set {
        #[command(flatten)]
        app: AppArgument,
        /// The domain, such as www.example.com
        fqdn: String,
        #[command(flatten)]
        service: ServiceArgument,
    },
    /// Release an app's domain
    Clear {
        #[command(flatten)]
        app: AppArgument,
        #[command(flatten)]
        service: ServiceArgument,
    },
    /// Show which lease holds a domain. This needs no wallet
    Lookup {
        /// The domain
        fqdn: String,
    },
}

#[derive(clap::Args)]
pub(crate) struct ServiceArgument {
    /// Which service, if the app has several
    #[arg(long)]
    service: Option<String>,
}

pub(super) async fn run(command: Command, context: &Context) -> Result<(), Failure> {
    let records = if matches!(command, Command::Lookup { .. }) { Records::Unused } else { Records::Kept };
    let (purser, terminal) = context.connect(records)?;
    let arguments = match command {
        Command::Set { app, fqdn, service } => {
            DomainArgs::Set { lease_uuid: app.find(&purser, &terminal).await?, fqdn, service_name: service.service }
        }
        Command::Clear { app, service } => {
            DomainArgs::Clear { lease_uuid: app.find(&purser, &terminal).await?, service_name: service.service }
        }
        Command::Lookup { fqdn } => DomainArgs::Lookup { fqdn },
    };
    let result = terminal.finish(purser.manage_domain(arguments, &terminal, &terminal.options())).await?;
    context.print(&result, || describe(&result, &terminal))?;
    if let DomainResult::Set(state) = result {
        advise(&purser, &terminal, state.lease_uuid).await;
    }
    Ok(())
}

fn describe(result: &DomainResult, terminal: &Terminal) -> String {
    match result {
        DomainResult::Set(state) | DomainResult::Clear(state) => match &state.final_custom_domain {
            Some(domain) => format!("{domain} is held by {}", terminal.app(state.lease_uuid)),
            None => format!("the domain of {} is cleared", terminal.app(state.lease_uuid)),
        },
        DomainResult::Lookup { fqdn, lease, .. } => {
            let holder = lease.as_ref().map_or("no lease".to_owned(), |lease| format!("lease {}", lease.lease_uuid));
            format!("{} is held by {holder}", clean_to(fqdn, 253))
        }
        _ => String::new(),
    }
}

/// Says which DNS record a lease's domains need.
async fn advise(purser: &Purser, terminal: &Terminal, lease: LeaseUuid) {
    let Ok(report) = terminal.finish(purser.troubleshoot_deployment(lease, terminal, &terminal.options())).await else {
        return output::say(format!("{} shows the DNS record to make.", terminal.command_on("doctor", lease)));
    };
    for finding in report.findings.iter().filter(|finding| finding.topic == Topic::Domain) {
        output::say(&finding.message);
        finding.remedy.iter().for_each(|remedy| output::say(format!("What to do: {remedy}.")));
    }
}
