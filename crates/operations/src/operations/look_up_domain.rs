//! `domain lookup`.

use purser_core::{DomainArgs, DomainResult};
use purser_protocol::text::clean_to;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Context, Declaration, Effect, Failure, JournalUse, Operation, text::Screen};

/// Shows which lease holds a domain.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct LookUpDomain {
    /// The domain, such as www.example.com
    fqdn: String,
}

impl Operation for LookUpDomain {
    const DECLARATION: &Declaration = &Declaration {
        name: "look_up_domain",
        command: "domain lookup",
        other_commands: &[],
        title: "Find who holds a domain",
        summary: "Show which lease holds a domain. This needs no wallet",
        description: "Finds the lease (a deployed app) that holds a custom domain. `lease` is null if it is free.",
        effect: Effect::Reads,
        journal: JournalUse::Unused,
        examples: &[("See whether a domain is taken", "domain lookup www.example.com")],
    };

    type Output = DomainResult;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let lookup = DomainArgs::Lookup { fqdn: self.fqdn.clone() };
        Ok(context.purser.manage_domain(lookup, &context.hooks(), &context.options).await?)
    }

    fn text(&self, result: &Self::Output, _: &Context<'_>) -> Screen {
        let mut screen = Screen::default();
        if let DomainResult::Lookup { fqdn, lease, .. } = result {
            let holder = lease.as_ref().map_or("no lease".to_owned(), |lease| format!("lease {}", lease.lease_uuid));
            screen.data(format!("{} is held by {holder}.", clean_to(fqdn, 253)));
        }
        screen
    }
}
