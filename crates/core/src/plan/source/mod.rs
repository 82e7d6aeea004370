//! What the files that a spec was read from mean for its plan.

mod blanks;
mod ports;
mod project;
mod sizes;

use purser_protocol::{
    LeaseUuid,
    chain::LeaseState,
    manifest::{self, FredPolicy, Service},
};

use super::{Plan, RiskKind, Standing, Wanted};
use crate::{
    Error,
    session::Session,
    spec::{AppSpec, Finding, Origin, Severity, shown_image},
};

impl Session<'_> {
    /// `is_new_manifest` says whether this plan starts containers on the spec's manifest.
    pub(crate) async fn review_source(
        &self,
        wanted: &Wanted,
        standing: &Standing,
        is_new_manifest: bool,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        let running = Running::of(standing);
        if let Some(running) = &running {
            self.review_project(wanted, running, plan).await?;
        }
        add_origin(plan, wanted.spec.origin(), is_new_manifest);
        sizes::review(wanted, standing, &self.network, is_new_manifest, plan);
        if is_new_manifest {
            let running = running.as_ref().map_or(&[][..], |running| &running.services);
            plan.risks.extend(blanks::risks(&wanted.spec, running));
            plan.risks.extend(ports::risks(&wanted.spec, running));
        }
        withhold_images(&wanted.spec, &mut plan.changes);
        Ok(())
    }

    /// Called once the app runs as `wanted` says, on this lease.
    pub(crate) async fn remember_source(&self, wanted: &Wanted, lease: LeaseUuid) {
        if let Err(error) = self.remember_project(wanted, lease).await {
            self.notice(format!("the app's file could not be noted in the journal: {error}"));
        }
    }
}

/// The app that has the wanted name now.
struct Running {
    /// Empty if its provider does not say what it runs.
    services: Vec<Service>,
}

impl Running {
    fn of(standing: &Standing) -> Option<Self> {
        let manifest = match standing.kept.as_ref().filter(|kept| kept.lease.state == LeaseState::Active) {
            Some(kept) => kept.deployed.as_ref().and_then(|deployed| deployed.good()).map(|(_, manifest)| manifest),
            None if standing.replaced.is_empty() => return None,
            None => standing.replaced.iter().find_map(|old| old.manifest.clone()),
        };
        Some(Self { services: manifest.map(|manifest| services_in(&manifest)).unwrap_or_default() })
    }
}

/// There are none in a manifest that no provider could read.
fn services_in(manifest: &[u8]) -> Vec<Service> {
    manifest::read_as_fred(manifest, FredPolicy::V0_13).map(|manifest| manifest.services).unwrap_or_default()
}

/// The spec's services with their values and their images' real names, none of which may reach the plan.
fn services_of(spec: &AppSpec) -> Vec<Service> {
    services_in(spec.manifest_json(None).as_bytes())
}

/// The list of changes is made from manifests, which have the images' real names.
fn withhold_images(spec: &AppSpec, changes: &mut [String]) {
    for (service, real) in spec.withheld_image_names() {
        let provenance = spec.origin().provenance.services.get(&service);
        let written = provenance.and_then(|provenance| provenance.written_image.as_deref()).unwrap_or_default();
        let written = shown_image(written);
        // A long name is cut short, with an ellipsis.
        let is_real = |word: &str| word == real || word.strip_suffix('…').is_some_and(|start| real.starts_with(start));
        for line in changes.iter_mut().filter(|line| line.starts_with(&format!("{service}: "))) {
            let mut words: Vec<_> = line.split(' ').collect();
            words.iter_mut().filter(|word| is_real(word)).for_each(|word| *word = &written);
            *line = words.join(" ");
        }
    }
}

/// What an import found is a risk only where this plan starts containers.
fn add_origin(plan: &mut Plan, origin: &Origin, is_new_manifest: bool) {
    (plan.files, plan.variables) = (origin.files.clone(), origin.variables.clone());
    for (severity, line) in Finding::summary(&origin.findings) {
        match severity {
            Severity::Note => plan.notes.push(line),
            Severity::Risk if is_new_manifest => plan.risks.push(RiskKind::EphemeralData.because(line)),
            _ => plan.warnings.push(line),
        }
    }
}
