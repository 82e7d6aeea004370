//! What one more release puts at stake on Fred v0.13, which never forgets a failure or a manifest.

use purser_protocol::manifest::FredPolicy;

use super::{failure_budget::failures_left, releases::ProviderReleases};
#[cfg(test)]
use crate::model::Sabotage;
use crate::model::{Error, Remark, RemarkKind, Risk, RiskKind, count_of};

/// What Fred v0.13 reads of a lease's releases. Past it, nobody can learn what the lease runs.
const MAX_HISTORY_BYTES: usize = 8 << 20;
/// Ample for what a release holds beside its manifest.
const RELEASE_BYTES: usize = 1024;

pub(crate) struct ReleaseStakes {
    pub(crate) warning: Option<Remark>,
    pub(crate) risk: Option<Risk>,
    /// Whether the release must be planned again if the lease fails before it is sent.
    pub(crate) needs_spare_failure: bool,
}

impl ProviderReleases {
    /// `is_change` is false for a release of the manifest that runs already.
    pub(crate) fn stakes_of_release(
        &self,
        manifest: &[u8],
        is_change: bool,
        may_hold_data: bool,
    ) -> Result<ReleaseStakes, Error> {
        let is_rescue = !is_change && (self.has_just_failed() || !self.is_ready());
        let mut stakes = ReleaseStakes { warning: None, risk: None, needs_spare_failure: false };
        if self.policy != FredPolicy::V0_13 || is_rescue {
            return Ok(stakes);
        }
        self.require_room(manifest, is_change)?;
        if !self.is_on_last_chance() {
            stakes.needs_spare_failure = true;
            return Ok(stakes);
        }
        let so_far = count_of(usize::try_from(self.status.record.fail_count).unwrap_or(usize::MAX), "failure");
        let danger = format!(
            "This lease has had {so_far}, and its provider closes it at the third. If this fails, that could happen."
        );
        match may_hold_data {
            true => {
                let way_out = "Its data would be destroyed. With a backup, move the app first: a new lease starts from no failures.";
                stakes.risk = Some(RiskKind::DataLoss.because(format!("{danger} {way_out}")));
            }
            false => stakes.warning = Some(RemarkKind::LastFailure.saying(danger)),
        }
        Ok(stakes)
    }

    /// A lease that is down with no failure left is closed at the next sweep, so a release can only save it.
    pub(crate) fn is_on_last_chance(&self) -> bool {
        #[cfg(test)]
        if Sabotage::SpendTheLastFailure.is_on() {
            return false;
        }
        self.failures_left().is_some_and(|left| left == 1 || (left == 0 && self.is_ready()))
    }

    /// What to say of the count after a failure.
    pub(crate) fn describe_failures_left(&self) -> Option<String> {
        Some(match self.failures_left()? {
            0 => "This lease has no failures left. At the next one its provider closes it and destroys its data."
                .to_owned(),
            1 => {
                "This lease has 1 failure left. At that one its provider can close it and destroy its data.".to_owned()
            }
            left => format!(
                "This lease has {left} failures left. At the last its provider can close it and destroy its data."
            ),
        })
    }

    /// `None` from v0.14 on, where a release that fails is not counted.
    fn failures_left(&self) -> Option<u64> {
        (self.policy == FredPolicy::V0_13).then(|| failures_left(&self.status.record, self.policy).0)
    }

    /// A change needs room for the release that undoes it, too.
    fn require_room(&self, manifest: &[u8], is_change: bool) -> Result<(), Error> {
        let size = |manifest: &[u8]| manifest.len().div_ceil(3) * 4 + RELEASE_BYTES;
        let used: usize = self.releases.iter().map(|release| size(&release.manifest().unwrap_or_default())).sum();
        let undoing = if is_change { self.good().map_or(0, |(_, good)| size(&good)) } else { 0 };
        if used + size(manifest) + undoing <= MAX_HISTORY_BYTES {
            return Ok(());
        }
        let message = format!(
            "the provider keeps each of this lease's {}, and has no room for {}",
            count_of(self.releases.len(), "release"),
            if is_change { "this one and the one that would undo it" } else { "another" }
        );
        Err(Error::invalid(message)
            .note("Past 8 MiB it could no longer say what the lease runs.")
            .having_sent_nothing()
            .hint("move large values into the image, or move the app to a new lease"))
    }
}
