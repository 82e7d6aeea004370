//! A plan as a person reads it.

use purser_protocol::{
    Coin,
    chain::LeaseState,
    text::{clean, clean_to},
};

use super::prepared::PreparedPlan;
use crate::model::{DenomMap, ItemKind, Network, Plan, PlannedItem, count_of, describe_alternatives, describe_runway};

pub(super) fn render(prepared: &PreparedPlan, network: &Network) -> String {
    let plan = &prepared.plan;
    let deployment = &prepared.deployment;
    let denoms = &network.denoms;
    let app = plan.name.as_ref().map(|name| format!(" for {name}")).unwrap_or_default();
    let mut page = Page(vec![format!("Plan{app} on {}", network.describe()), String::new()]);
    if let Some(lease) = plan.existing_lease {
        page.row(
            "Lease",
            match prepared.existing_state {
                Some(LeaseState::Pending) => {
                    format!("{lease} is paid for and pending; it is started, and no other is made")
                }
                _ if prepared.update.is_some() => format!("{lease} is updated in place; no other is made"),
                _ => format!("{lease} already runs this; no other is made"),
            },
        );
    }
    page.rows("Replaces", plan.replaces.iter().map(|lease| format!("lease {lease}")));
    page.rows("Changes", plan.changes.iter());
    for (label, read) in [("Files", &plan.files), ("Variables", &plan.variables)] {
        page.rows(label, (!read.is_empty()).then(|| read.join(", ")).into_iter());
    }
    let summary = &plan.summary;
    let counts = [(summary.service_count, "service"), (summary.port_count, "port"), (summary.env_count, "variable")];
    let counts = counts.map(|(number, noun)| count_of(number, noun)).join(", ");
    page.row("Image", format!("{} ({}: {counts})", clean_to(&deployment.image, 128), summary.format));
    for item in &plan.lease_items {
        page.item(item, denoms);
    }
    page.row("Provider", deployment.provider_uuid.to_string());
    page.row("", clean_to(&deployment.provider_url, 128));
    if let Some(validation) = &plan.manifest_validation {
        let verdict = if validation.valid { "valid" } else { "INVALID" };
        page.row("Manifest", format!("{verdict} under {}", validation.fred_compatibility.version()));
        validation.errors.iter().for_each(|error| page.row("", format!("- {error}")));
        page.row("", deployment.meta_hash.to_string());
    }
    if let Some(claim) = &deployment.claim {
        let service = claim.service.as_ref().map(|name| format!(", for service {name}")).unwrap_or_default();
        page.row("Domain", format!("{}{service}", claim.domain));
    }
    page.0.push(String::new());
    page.row("Cost", plan.cost.describe(denoms));
    if !plan.replaces.is_empty() {
        let before = denoms.format_all(&plan.replaced_cost_per_day);
        let after = denoms.format_all(&plan.cost.for_hours(24));
        page.row("", format!("{after} a day, in place of {before}"));
    } else if prepared.update.is_some() {
        page.row("", "the same as now");
    }
    page.fees(plan, denoms);
    if let Some(succession) = &deployment.succession {
        page.row("", format!("the handover adds at most {}", describe_alternatives(&succession.fee_ceiling, denoms)));
    }
    match &plan.account {
        Some(account) => page
            .row("Account", format!("{}, with {} left for fees", account.name, denoms.format_all(&account.allowance))),
        None => page.row("Wallet", some_coins(&plan.readiness.wallet_balances, denoms)),
    }
    page.credit(prepared, denoms);
    if !plan.remarks.is_empty() || !plan.risks.is_empty() {
        page.0.push(String::new());
    }
    page.0.extend(plan.notes.iter().map(|note| format!("note: {note}")));
    page.0.extend(plan.warnings.iter().map(|warning| format!("warning: {warning}")));
    page.0.extend(plan.risks.iter().map(ToString::to_string));
    page.0.join("\n")
}

struct Page(Vec<String>);

impl Page {
    fn row(&mut self, label: &str, text: impl AsRef<str>) {
        self.0.push(format!("  {label:<9} {}", text.as_ref()));
    }

    /// The label goes on the first.
    fn rows(&mut self, label: &str, texts: impl Iterator<Item = impl AsRef<str>>) {
        texts.enumerate().for_each(|(index, text)| self.row(if index == 0 { label } else { "" }, text));
    }

    fn item(&mut self, item: &PlannedItem, denoms: &DenomMap) {
        let mut all = item.sku.clone();
        all.price = all.price.map(|each| Coin::new(&each.amount * item.quantity, each.denom));
        let mut price = denoms.price_of(&all);
        if let Some(each) = &item.sku.price
            && item.quantity != 1
            && item.sku.billing_unit.is_some()
        {
            price += &format!(" ({} each)", denoms.format(each));
        }
        let service = item.service_name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let label = if item.kind == ItemKind::Storage { "Storage" } else { "Compute" };
        self.row(label, format!("{service}{} x {}, {price}", item.quantity, clean(&item.sku.name)));
        self.row("", format!("SKU {}", item.sku.sku_uuid));
    }

    fn fees(&mut self, plan: &Plan, denoms: &DenomMap) {
        let fees = &plan.fees;
        let create = &plan.fees.create_lease;
        let first = match plan.existing_lease {
            Some(_) => "none for the lease".to_owned(),
            None => format!("{}, once ({} gas)", denoms.format_all(&create.coins), create.gas),
        };
        self.row("Fee", first);
        if fees.set_domain.is_some() {
            self.row("", "partial: the domain's own fee is not estimated");
        }
    }

    fn credit(&mut self, prepared: &PreparedPlan, denoms: &DenomMap) {
        let plan = &prepared.plan;
        if !plan.funding.is_empty() {
            self.row("Buys", format!("{} of credit, in the same transaction", denoms.format_all(&plan.funding)));
            let least = Some(&prepared.least_funding).filter(|least| !least.is_empty() && **least != plan.funding);
            let least = least.map(|least| format!(" The least that starts the app is {}.", denoms.format_all(least)));
            self.row("", format!("Credit is not refundable.{}", least.unwrap_or_default()));
        }
        let apps = if prepared.apps == 1 { "this app".to_owned() } else { format!("your {} apps", prepared.apps) };
        for line in &plan.credit {
            let then = if plan.funding.iter().any(|coin| coin.denom == line.denom) { " after that" } else { "" };
            let lasts =
                line.runway_seconds.map(|seconds| format!(", which lasts {} for {apps}", describe_runway(seconds)));
            self.row("Credit", format!("{}{then}{}", denoms.format(&line.left()), lasts.unwrap_or_default()));
        }
        if plan.credit.is_empty() {
            let available = plan.readiness.credits.as_ref().map_or(&[][..], |credits| &credits.available_balances);
            self.row("Credit", some_coins(available, denoms));
        }
        if !plan.funding_offer.is_empty() {
            let offer = denoms.format_all(&plan.funding_offer);
            self.row("Offer", format!("add {offer} of credit to this transaction; credit is not refundable"));
        }
    }
}

/// Anyone can send a wallet any number of denoms.
fn some_coins(coins: &[Coin], denoms: &DenomMap) -> String {
    const SHOWN: usize = 4;
    let mut coins = coins.to_vec();
    coins.sort_by_key(|coin| denoms.symbol(&coin.denom) == clean(coin.denom.as_str()));
    let more = coins.len().checked_sub(SHOWN).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
    coins.truncate(SHOWN);
    denoms.format_all(&coins) + &more.unwrap_or_default()
}
