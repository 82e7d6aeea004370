//! Everything about a plan that needs no simulation.

use std::collections::BTreeSet;

use purser_protocol::{
    Coin, Denom, MetaHash, SkuUuid,
    chain::{Draft, Fee, LeaseState},
    manifest::{self, FredPolicy},
    text::clean_to,
};

use super::{
    app_leases::AppLeases,
    claim::{self, DARK, domain_difference, other_domains, unserved_domain},
    funding::FundingPlan,
    items,
    manifest_diff::{manifest_differences, services_of},
    moves::is_difference_of_move,
    observed::Snapshot,
    readiness::{PlanDemand, evaluate_readiness},
    recap,
    replacement::{PlannedReplacement, Successor, daily_cost, plan_succession},
    risks,
    services::planned_services,
    text,
    update::{PlannedUpdate, unfollowed_tags},
    wanted::WantedApp,
};
use crate::{
    journal::Deployment,
    model::{
        Action, Advice, Client, Cost, Difference, Error, Fees, ManifestValidation, Plan, Remark, RemarkKind, Sign,
        Subject, Summary, UnestimatedFee, colliding_replicas, describe_differences, first_to_run_out,
        problems_of_manifest, spec::AppSpec,
    },
    money::fee_with_margin,
};

const INTERIM: &str = "This lease was paid for with an earlier version of the app, and can start only with that. The earlier \
    version runs, with its own public ports, until the update that is planned next. To avoid that, close the lease first.";

/// A plan, and the work that it stands for.
pub(crate) struct PreparedPlan {
    pub(crate) plan: Plan,
    /// What it was made from, with what the registries said.
    pub(crate) wanted: WantedApp,
    pub(crate) deployment: Deployment,
    /// The SKU that decided the provider.
    pub(crate) anchor: SkuUuid,
    pub(crate) existing_state: Option<LeaseState>,
    /// Present if the lease that is kept is to get this manifest.
    pub(crate) update: Option<PlannedUpdate>,
    /// Whether it only starts a lease on a manifest from before, so that another plan must follow.
    pub(crate) is_interim: bool,
    /// What is worth saying even if there is nothing to approve.
    pub(crate) notices: Vec<Remark>,
    /// The token that is expected to pay the fees, unless a simulation shows another.
    likely_fee_denom: Denom,
    /// How many leases would then draw on the credit.
    pub(crate) apps: usize,
    /// The least credit that would let the lease be created.
    pub(crate) least_funding: Vec<Coin>,
    /// The transaction that was simulated for its fee.
    pub(crate) trial: Option<Draft>,
}

impl PreparedPlan {
    /// It follows the provider's version as far as that is known by now.
    pub(crate) fn new(
        wanted: &WantedApp,
        seen: &Snapshot,
        app_leases: &AppLeases,
        client: &Client,
    ) -> Result<Self, Error> {
        let (sku, items) = match &app_leases.kept {
            Some(kept) => (kept.items[0].sku.clone(), kept.items.clone()),
            None => items::resolve(wanted, seen, app_leases, client)?,
        };
        let provider_url = seen.provider(sku.provider_uuid).map(|found| found.api_url.clone()).unwrap_or_default();
        let policy = client.known_fred_policy(&provider_url);
        let spec = &wanted.spec;
        let denoms = &client.network.denoms;
        let existing = app_leases.kept.as_ref().map(|kept| &kept.lease);
        let brings_data = wanted.arrival.is_some();
        let ends_hold = app_leases.kept.as_ref().is_some_and(|kept| kept.held_for().is_some());
        // A lease in the middle of a move is first brought into service as it is. Any update is planned after that.
        let updated = app_leases.kept.as_ref().filter(|_| !brings_data && !ends_hold);
        let update = updated.map(|kept| PlannedUpdate::of(kept, wanted)).transpose()?.flatten();
        let new_manifest = if app_leases.replaced.is_empty() { String::new() } else { wanted.manifest() };
        let domain = spec.custom_domain().map(|domain| (domain, spec.service_name()));
        let successor = Successor { kept: existing, items: &items, manifest: new_manifest.as_bytes(), domain, policy };
        let mut replacement = PlannedReplacement::of(&app_leases.replaced, successor, seen);
        // A lease that cannot be given its data is closed, so that fee is approved even where nothing is replaced.
        if brings_data {
            replacement.succession.get_or_insert_with(|| plan_succession(Vec::new(), Vec::new(), seen));
        }
        let replaces: Vec<_> = app_leases.replaced.iter().map(|old| old.lease.uuid).collect();
        let ending = daily_cost(app_leases.replaced.iter().map(|old| &old.lease));
        let claim = spec.custom_domain().map(|domain| claim::of(domain, wanted, app_leases, seen)).transpose()?;
        let must_claim = claim.is_some() && seen.domain_holder.is_none();
        let cost = Cost::of(&items);
        let creates_lease = existing.is_none();
        let moves = replacement.succession.as_ref().map_or(0, |succession| succession.moves.len());
        let transactions = (2 + usize::from(must_claim) + moves + seen.leases.len()) as u64;
        let funding = match creates_lease {
            true => FundingPlan::plan(&cost, &ending, &wanted.fund, transactions, seen, denoms)?,
            false => FundingPlan::none(&cost, &ending, seen),
        };
        let demand = PlanDemand {
            sku: &sku,
            cost: &cost,
            funding: &funding,
            creates_lease,
            sends_anything: creates_lease || must_claim || !replaces.is_empty(),
        };
        let readiness = evaluate_readiness(&demand, seen, denoms);

        let paid_for = app_leases.kept.as_ref().and_then(|kept| kept.first_manifest.clone());
        let manifest =
            update.as_ref().map(|update| update.manifest.clone()).or(paid_for).unwrap_or_else(|| wanted.manifest());
        let meta_hash = MetaHash::of(manifest.as_bytes());
        let twins = seen.leases.iter().filter(|lease| lease.meta_hash == Some(meta_hash));
        let earlier_twins: Vec<_> = twins.map(|lease| lease.uuid).collect();
        let mut remarks = readiness.remarks.clone();
        let mut risks = Vec::new();
        if creates_lease {
            let twins = earlier_twins.iter().filter(|twin| !replaces.contains(twin));
            for &twin in twins {
                let message = format!("Lease {twin} already runs this manifest; this plan adds another.");
                remarks.push(RemarkKind::AlreadyRunning.saying(message));
            }
            let neighbours = seen.leases.iter().filter(|lease| !app_leases.replaces(lease.uuid));
            let there = app_leases.replaced.iter().filter(|old| old.lease.provider_uuid == sku.provider_uuid);
            let running_there: Vec<_> =
                there.filter_map(|old| services_of(old.manifest.as_deref()?)).flatten().collect();
            risks.extend(risks::of_storage(&items));
            risks.extend(risks::of_neighbours(&items, neighbours, policy));
            risks.extend(risks::of_registries(spec, &running_there));
            risks.extend(app_leases.unknown.iter().map(risks::unidentified));
        } else if !wanted.fund.is_empty() {
            let message = "Credit is bought only with a new lease, so none is bought now.";
            remarks.push(RemarkKind::CreditNotBought.saying(message).advise(Advice::BuyCredit));
        }
        let (mut domain_differences, domain_remarks) =
            existing.map(|lease| other_domains(lease, claim.as_ref())).unwrap_or_default();
        remarks.extend(domain_remarks);
        if must_claim {
            remarks.extend(unserved_domain(spec));
        }
        let is_first_deploy = creates_lease && replaces.is_empty();
        if let Some(claim) = &claim
            && must_claim
            && !is_first_deploy
        {
            domain_differences.push(domain_difference(Sign::Added, claim.service.as_deref(), claim.domain.as_str()));
        }
        remarks.extend(update.iter().flat_map(|update| update.remarks.clone()).chain(replacement.remarks));
        if let Some(claim) = claim.as_ref()
            && must_claim
            && existing.is_some_and(|lease| lease.state == LeaseState::Active)
        {
            let message = format!("{} is set on an app that runs already. {DARK}", claim.domain);
            remarks.push(RemarkKind::DomainDelayed.saying(message));
        }
        let later_changes = match existing {
            Some(lease) if lease.state == LeaseState::Pending => {
                manifest_differences(manifest.as_bytes(), wanted.plain_manifest().as_bytes())
            }
            _ => Vec::new(),
        };
        let is_interim = !later_changes.is_empty();
        if let Some(lease) = existing
            && is_interim
        {
            remarks.push(RemarkKind::EarlierVersionStarts.saying(INTERIM).advise(Advice::close(lease.uuid)));
        }
        let notices = match &app_leases.kept {
            Some(kept) if update.is_none() => unfollowed_tags(kept, wanted),
            _ => Vec::new(),
        };
        remarks.extend(notices.clone());
        risks.extend(update.iter().flat_map(|update| update.risks.clone()).chain(replacement.risks));
        let mut problems = manifest::validate(manifest.as_bytes(), policy);
        if creates_lease || update.is_some() {
            problems.extend(problems_of_manifest(&manifest));
        }
        if creates_lease {
            problems.extend(colliding_replicas(spec, policy));
        }
        let summary = summary(spec);
        let deployment = Deployment {
            image: summary.images.first().cloned().unwrap_or_default(),
            is_stack: spec.is_stack(),
            claim: claim.clone(),
            funding: funding.purchase.clone(),
            earlier_twins,
            is_adopted: !creates_lease,
            succession: replacement.succession,
            volumes: wanted.volumes(),
            uses_address: wanted.uses_address(),
            brings_data,
            ends_hold,
            ..Deployment::new(
                wanted.name.clone(),
                manifest,
                items.clone(),
                sku.provider_uuid,
                provider_url,
                seen.wallet.time,
            )
        };
        let mut later_fees = Vec::new();
        if let Some(claim) = claim
            && must_claim
        {
            later_fees.extend(claim.fee_ceiling);
        }
        if let Some(succession) = &deployment.succession {
            later_fees.extend(succession.fee_ceiling.clone());
        }
        let reason = "it is a second transaction, which is simulated just before it is sent".to_owned();
        let (mut differences, data) = match &update {
            Some(update) => (update.differences.clone(), update.data.clone()),
            None => ([replacement.differences, later_changes].concat(), replacement.data),
        };
        differences.extend(domain_differences);
        // The hold ends within this deploy, and a remark speaks of it.
        differences.retain(|difference| difference.subject != Subject::Hold || !wanted.awaits_address());
        if ends_hold {
            differences.clear();
        } else if brings_data || app_leases.replaced.iter().any(|old| old.role.is_some()) {
            differences.retain(|difference| !is_difference_of_move(difference));
        }
        let is_interim = is_interim || ends_hold || (brings_data && !creates_lease);
        let running_cost = daily_cost(existing.into_iter().chain(app_leases.replaced.iter().map(|old| &old.lease)));
        let monthly = |daily: Coin| Coin::new(&daily.amount * 30, daily.denom);
        let is_active = existing.is_some_and(|lease| lease.state == LeaseState::Active);
        let plan = Plan {
            services: planned_services(wanted, &items),
            differences,
            restarts: update.is_some() || (is_active && must_claim),
            data,
            cost_per_month: cost.for_hours(720),
            previous_cost_per_month: (!is_first_deploy).then(|| running_cost.into_iter().map(monthly).collect()),
            credit_lasts_until: first_to_run_out(&funding.after, seen.wallet.time),
            remarks,
            summary,
            readiness,
            fees: Fees {
                create_lease: Fee { coins: Vec::new(), gas: 0 },
                set_domain: must_claim.then_some(UnestimatedFee { not_estimated: true, reason }),
                ceiling: Cost::sum(later_fees),
                at_most: None,
            },
            lease_items: items,
            manifest_validation: Some(ManifestValidation {
                fred_compatibility: policy,
                valid: problems.is_empty(),
                errors: problems.iter().map(ToString::to_string).collect(),
                problems,
            }),
            name: wanted.name.clone(),
            account: seen.wallet.sponsored.clone(),
            provider_uuid: Some(sku.provider_uuid),
            meta_hash: Some(meta_hash),
            custom_domain: spec.custom_domain().cloned(),
            existing_lease: existing.map(|lease| lease.uuid),
            action: match existing {
                _ if !replaces.is_empty() => Action::Replaced,
                None => Action::Created,
                Some(_) if must_claim || update.is_some() || is_interim => Action::Updated,
                Some(_) => Action::Unchanged,
            },
            replaces,
            changes: Vec::new(),
            replaced_cost_per_day: ending,
            files: Vec::new(),
            variables: Vec::new(),
            notes: Vec::new(),
            cost,
            credit: funding.after,
            funding: funding.purchase,
            funding_offer: funding.offer,
            warnings: Vec::new(),
            risks,
            text: String::new(),
            recap: String::new(),
        };
        let existing_state = existing.map(|lease| lease.state);
        let apps = seen.leases.len() + usize::from(creates_lease) - plan.replaces.len();
        let wanted = wanted.clone();
        let anchor = sku.sku_uuid;
        let least_funding = funding.least;
        let likely_fee_denom = seen.wallet.likely_price(&plan.funding).denom().clone();
        Ok(Self {
            likely_fee_denom,
            plan,
            wanted,
            deployment,
            anchor,
            existing_state,
            update,
            is_interim,
            notices,
            apps,
            least_funding,
            trial: None,
        })
    }

    /// The version of Fred that it was made for.
    pub(crate) fn policy(&self) -> FredPolicy {
        self.plan.manifest_validation.as_ref().map(|validation| validation.fred_compatibility).unwrap_or_default()
    }

    /// Gives the plan its fee, and puts its data in words. No list of sentences is written anywhere else.
    pub(crate) fn finish(&mut self, spec: &AppSpec, fee: Option<&Fee>, client: &Client) {
        if let Some(fee) = fee {
            let fees = &mut self.plan.fees;
            fees.ceiling = Cost::sum(fee_with_margin(fee).into_iter().chain(fees.ceiling.clone()));
            fees.create_lease = fee.clone();
        }
        let plan = &mut self.plan;
        let payer = plan.fees.create_lease.coins.first().map_or(&self.likely_fee_denom, |fee| &fee.denom);
        plan.fees.at_most = plan.fees.ceiling.iter().find(|fee| fee.denom == *payer && !fee.amount.is_zero()).cloned();
        let messages = |is_warning| {
            let remarks = plan.remarks.iter().filter(|remark| remark.is_warning == is_warning);
            remarks.map(|remark| remark.message.clone()).collect()
        };
        plan.warnings = messages(true);
        plan.notes = messages(false);
        plan.changes = describe_differences(&plan.differences);
        self.deployment.changes = changes_for_history(plan);
        self.plan.text = text::render(self, &client.network);
        self.plan.recap = recap::render(spec, self, &client.network);
    }

    /// Whether it starts containers on the spec's manifest.
    pub(crate) fn has_new_manifest(&self) -> bool {
        self.plan.existing_lease.is_none() || self.update.is_some()
    }

    /// Whether it sends a manifest that is written from the spec, as opposed to one that exists.
    pub(crate) fn writes_a_manifest(&self) -> bool {
        self.plan.existing_lease.is_none() || self.update.as_ref().is_some_and(|update| update.is_changed)
    }

    /// Whether the app runs as asked already, so that there is nothing to approve.
    pub(crate) fn changes_nothing(&self) -> bool {
        self.update.is_none() && self.leaves_the_leases()
    }

    /// Whether there is no lease to create, start or end, no domain to set and no address to wait for.
    pub(crate) fn leaves_the_leases(&self) -> bool {
        self.existing_state == Some(LeaseState::Active)
            && self.plan.fees.set_domain.is_none()
            && self.plan.replaces.is_empty()
            && !self.is_interim
            && !(self.update.is_some() && self.wanted.awaits_address())
    }

    /// Whether an approval of this plan covers a later one, fee apart.
    pub(crate) fn covers(&self, later: &Self) -> bool {
        self.plan.existing_lease == later.plan.existing_lease
            && self.deployment.covers(&later.deployment)
            && later.plan.risks.iter().all(|risk| self.plan.risks.contains(risk))
    }

    /// The same, risks apart too, for a later plan whose manifest differs only in what it records of the images.
    pub(crate) fn covers_but_for_records(&self, later: &Self) -> bool {
        let release = |prepared: &Self| prepared.update.as_ref().map(|update| update.deployed.latest());
        self.plan.existing_lease == later.plan.existing_lease
            && release(self) == release(later)
            && Deployment { meta_hash: later.deployment.meta_hash, ..self.deployment.clone() }.covers(&later.deployment)
            && later.plan.require_valid_manifest().is_ok()
    }
}

fn summary(spec: &AppSpec) -> Summary {
    let services = spec.services();
    let keys = services.iter().flat_map(|service| &service.env_keys);
    let env_keys: BTreeSet<_> = keys.map(|key| manifest::shown_key(key)).collect();
    Summary {
        format: if spec.is_stack() { "stack" } else { "single" }.to_owned(),
        service_count: services.len(),
        port_count: services.iter().map(|service| service.ports.len()).sum(),
        env_count: env_keys.len(),
        env_keys: env_keys.into_iter().collect(),
        images: services.into_iter().map(|service| clean_to(&service.image, 1024)).collect(),
    }
}

/// What the journal keeps of a plan's differences. A first deploy has none, so it lists its services.
fn changes_for_history(plan: &Plan) -> Vec<String> {
    if plan.previous_cost_per_month.is_some() {
        return plan.changes.clone();
    }
    let added = plan.services.iter().map(|service| Difference::added_service(&service.name, service.image.clone()));
    describe_differences(&added.collect::<Vec<_>>())
}
