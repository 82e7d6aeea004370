//! What the service's jobs have changed, so that the views know what to read again, and what to read first.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use purser_operations::{Answer, Failure};
use purser_protocol::LeaseUuid;
use serde_json::Value;

#[derive(Default)]
pub(crate) struct Changes(Mutex<Tally>);

#[derive(Default)]
struct Tally {
    jobs: u64,
    /// What `jobs` became when the last job on each lease ended.
    latest: HashMap<LeaseUuid, u64>,
}

impl Changes {
    /// Notes the end of a job that may have changed something.
    pub(crate) fn note(&self, outcome: &Result<Answer, Failure>) {
        let leases = match outcome {
            Ok(answer) => leases_in(&answer.document),
            Err(failure) => Vec::from_iter(failure.error().lease()),
        };
        let mut tally = self.tally();
        tally.jobs += 1;
        let jobs = tally.jobs;
        tally.latest.extend(leases.into_iter().map(|lease| (lease, jobs)));
    }

    /// How many such jobs have ended.
    pub(crate) fn count(&self) -> u64 {
        self.tally().jobs
    }

    /// Whether a job on this lease has ended since [`Changes::count`] gave `count`.
    pub(crate) fn has_touched(&self, lease: LeaseUuid, count: u64) -> bool {
        self.tally().latest.get(&lease).is_some_and(|&latest| latest > count)
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Each operation has a result of its own shape, and a wrong guess costs only an early reading.
fn leases_in(document: &Value) -> Vec<LeaseUuid> {
    match document {
        Value::String(text) => text.parse::<LeaseUuid>().into_iter().collect(),
        Value::Array(items) => items.iter().flat_map(leases_in).collect(),
        Value::Object(fields) => fields.values().flat_map(leases_in).collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use purser_operations::text::Screen;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_job_touches_the_leases_that_its_result_names() {
        let [resumed, other] =
            [1, 2].map(|last| format!("01912345-6789-7abc-8def-0123456789a{last}").parse::<LeaseUuid>().unwrap());
        let changes = Changes::default();
        let document = json!({"operations": [{"leaseUuid": resumed, "name": "blog"}]});
        changes.note(&Ok(Answer { document, screen: Screen::default(), links: Vec::new(), trouble: None }));
        changes.note(&Err(Failure::bad_input("no such app")));
        assert_eq!(changes.count(), 2);
        assert!(changes.has_touched(resumed, 0));
        assert!(!changes.has_touched(resumed, 1) && !changes.has_touched(other, 0));
    }
}
