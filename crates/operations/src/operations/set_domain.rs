//! `domain set`.

use purser_core::{DomainArgs, DomainResult, Finding, Topic};
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Doctor;
use crate::{Context, Declaration, Effect, Failure, JournalUse, Operation, arguments::AppArgument, text::Screen};

/// Claims a domain for an app.
#[derive(clap::Args, Deserialize, JsonSchema)]
#[command(allow_missing_positional = true)]
pub struct SetDomain {
    #[command(flatten)]
    #[serde(flatten)]
    app: AppArgument,
    /// The domain, such as www.example.com
    fqdn: String,
    /// Which service, if the app has several
    #[arg(long)]
    service: Option<String>,
}

/// A domain that an app now holds.
#[derive(Serialize, JsonSchema)]
pub struct ClaimedDomain {
    /// The claim, as the chain shows it.
    #[serde(flatten)]
    pub result: DomainResult,
    /// The DNS record that each of the app's domains needs. It is empty if the provider could not be asked.
    pub dns: Vec<String>,
}

impl Operation for SetDomain {
    const DECLARATION: &Declaration = &Declaration {
        name: "set_domain",
        command: "domain set",
        other_commands: &[],
        title: "Attach a custom domain",
        summary: "Claim a domain for an app, and show the DNS record to make",
        description: "Attaches a domain name of the user's own to a deployed app. It costs a fee, and the user is \
            asked first. DNS is not changed: `dns` names the record to add.",
        effect: Effect::Changes { spends: true, destroys: false, is_idempotent: true },
        journal: JournalUse::Kept,
        examples: &[("Lead a domain to one service of an app", "domain set blog www.example.com --service web")],
    };

    type Output = ClaimedDomain;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let lease_uuid = self.app.find(context).await?;
        let change = DomainArgs::Set { lease_uuid, fqdn: self.fqdn.clone(), service_name: self.service.clone() };
        let result = context.purser.manage_domain(change, &context.hooks(), &context.options).await?;
        Ok(ClaimedDomain { result, dns: dns_records(lease_uuid, context).await })
    }

    fn text(&self, ClaimedDomain { result, dns }: &Self::Output, context: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        let DomainResult::Set(state) = result else { return screen };
        if let Some(domain) = &state.final_custom_domain {
            screen.data(format!("{domain} is held by {}.", context.app(state.lease_uuid)));
        }
        dns.iter().for_each(|record| screen.say(record));
        if dns.is_empty() {
            screen.say(format!("{} shows the DNS record to make.", context.command_on::<Doctor>(state.lease_uuid)));
        }
        screen
    }

    fn headline(&self) -> String {
        self.app.headline("Set the domain of")
    }
}

/// The domain is claimed and paid for by now, so a look that fails is no failure of the call.
async fn dns_records(lease: LeaseUuid, context: &Context<'_>) -> Vec<String> {
    let report = context.purser.troubleshoot_deployment(lease, &context.hooks(), &context.options).await;
    let findings = report.map(|report| report.findings).unwrap_or_default();
    let describe = |Finding { message, remedy, .. }| match remedy {
        Some(remedy) => format!("{message}\nWhat to do: {remedy}."),
        None => message,
    };
    findings.into_iter().filter(|finding| finding.topic == Topic::Domain).map(describe).collect()
}
