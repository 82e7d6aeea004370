//! The address that a plan's manifest gives the app, and the services that must wait while there is none.

use std::collections::BTreeSet;

use purser_protocol::{chain::LeaseState, text::clean};

use super::ValuesReview;
use crate::{
    flows::address::{domain_of, read_address},
    model::{AppAddress, AppValues, Error, RemarkKind, Session},
    plan::{AppLeases, KeptLease, Snapshot, WantedApp},
};

pub(super) async fn settle_address(
    session: &Session<'_>,
    wanted: &WantedApp,
    app_leases: &AppLeases,
    seen: &Snapshot,
    values: &mut AppValues,
    review: &mut ValuesReview,
) -> Result<(), Error> {
    let Some(service) = wanted.spec.origin().provenance.address_service.as_deref() else { return Ok(()) };
    let stated = wanted.spec.custom_domain().map(|domain| domain.as_str());
    let kept = app_leases.kept.as_ref();
    let own = kept.and_then(|kept| domain_of(&kept.lease, service));
    let inherited = app_leases.replaced.iter().find_map(|old| domain_of(&old.lease, service));
    let moves_here = match stated {
        Some(_) => seen.domain_holder.as_ref().is_some_and(|holder| app_leases.replaces(holder.uuid)),
        None => own.is_none() && inherited.is_some(),
    };
    values.address_service = Some(service.to_owned());
    values.address = match kept.filter(|kept| kept.lease.state == LeaseState::Active && !moves_here) {
        // The claim of a new domain can fail, so a running app is given that domain only once its lease holds it.
        Some(kept) => {
            if let Some(domain) = stated.filter(|_| stated != own) {
                review_new_domain(kept, domain, review)?;
            }
            let url = seen.provider(kept.lease.provider_uuid).map_or("", |provider| &provider.api_url);
            match &kept.deployed {
                Some(deployed) => Box::pin(read_address(session, &kept.lease, url, service, deployed)).await?,
                None => None,
            }
        }
        None => stated.or(own).or(inherited).map(AppAddress::of_domain),
    };
    if values.awaits_address() {
        values.held = services_to_hold(wanted, values);
        let names: Vec<_> = values.held.iter().map(|name| clean(name)).collect();
        review.remarks.push(RemarkKind::AddressFollows.saying(format!(
            "Held back until the provider has given the app its address, and then started with it: {}.",
            names.join(", ")
        )));
    }
    Ok(())
}

fn review_new_domain(kept: &KeptLease, domain: &str, review: &mut ValuesReview) -> Result<(), Error> {
    let message = format!("Once {domain} is set, the app restarts with that as its address.");
    review.remarks.push(RemarkKind::AddressFollows.saying(message));
    let Some((deployed, (_, manifest))) = kept.deployed.as_ref().and_then(|now| Some((now, now.good()?))) else {
        return Ok(());
    };
    let may_hold_data = kept.holdings.as_ref().is_none_or(|holdings| holdings.may_hold_data());
    review.risks.extend(deployed.stakes_of_release(&manifest, true, may_hold_data)?.risk);
    Ok(())
}

/// Those that use the address, those with data, and whatever depends on one of them.
///
/// The update that follows stops every container within seconds, and a database that is stopped while it first sets up
/// its folder may never start again.
fn services_to_hold(wanted: &WantedApp, values: &AppValues) -> BTreeSet<String> {
    let users = values.texts.iter().filter(|text| text.uses_address()).map(|text| text.service.clone());
    let mut held: BTreeSet<_> = users.chain(wanted.volumes().into_iter().map(|(service, _)| service)).collect();
    let mut others: Vec<_> = wanted.images().into_iter().map(|image| image.service).collect();
    loop {
        let depends_on_held = |name: &mut String| {
            let dependencies = wanted.spec.service_document(name).and_then(|service| service["depends_on"].as_object());
            dependencies.is_some_and(|dependencies| dependencies.keys().any(|other| held.contains(other)))
        };
        let dependants: Vec<_> = others.extract_if(.., depends_on_held).collect();
        if dependants.is_empty() {
            return held;
        }
        held.extend(dependants);
    }
}
