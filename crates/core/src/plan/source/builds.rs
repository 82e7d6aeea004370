//! What an app's builds mean for its plan.

use indexmap::{IndexMap, IndexSet};
use purser_protocol::{manifest::Service, text::clean};

use crate::{
    model::{
        Plan, RemarkKind, RiskKind, list_briefly,
        spec::{BuildState, repository_of_build},
    },
    plan::WantedApp,
};

/// For a plan that starts containers on the spec's manifest.
pub(super) fn review(wanted: &WantedApp, running: &[Service], plan: &mut Plan) {
    let in_use: IndexSet<_> = running.iter().filter_map(|service| repository_of_build(&service.image)).collect();
    let mut newly_public = IndexMap::<_, Vec<_>>::new();
    let mut deferred = Vec::new();
    for image in wanted.images() {
        let service = format!("`{}`", clean(&image.service));
        let will_be_published = match wanted.spec.build_state(&image.service) {
            Some(BuildState::Deferred { will_be_published }) => {
                deferred.push(service.clone());
                *will_be_published
            }
            Some(BuildState::Unpublished(_)) => true,
            _ => false,
        };
        if will_be_published
            && let Some(repository) = repository_of_build(&image.name)
            && !in_use.contains(&repository)
        {
            newly_public.entry(repository).or_default().push(service);
        }
    }
    for (repository, services) in newly_public {
        plan.risks.push(RiskKind::Publish.because(format!(
            "The build of {} is pushed to {repository}, which must be public because providers pull without a login. \
             Anyone can then download it and read every file in it, your code included, and that cannot be undone. \
             Later builds of this app go there without this question.",
            list_briefly(&services)
        )));
    }
    if !deferred.is_empty() {
        plan.remarks.push(RemarkKind::NotBuilt.saying(format!(
            "Nothing was built for {}, since a person must agree to that first. A deploy asks, builds, and then shows \
             a plan that knows the image's VOLUMEs and ports.",
            list_briefly(&deferred)
        )));
    }
}
