//! What the files that a spec was read from mean for its plan.

use super::{Plan, RiskKind, Standing, Wanted};
use crate::{
    Error,
    session::Session,
    spec::{Finding, Origin, Severity},
};

impl Session<'_> {
    /// `is_new_manifest` says whether this plan starts containers on the spec's manifest.
    pub(crate) async fn review_source(
        &self,
        wanted: &Wanted,
        _standing: &Standing,
        is_new_manifest: bool,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        add_origin(plan, wanted.spec.origin(), is_new_manifest);
        Ok(())
    }

    /// Called once the app runs as `wanted` says, on this lease.
    pub(crate) async fn remember_source(&self, _wanted: &Wanted, _lease: purser_protocol::LeaseUuid) {}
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
