//! How a flow fails: a kind, the evidence of what was paid for, and what to do next.

mod convert;
mod evidence;
mod kind;
mod next_steps;
mod problem;

use std::{fmt, sync::Arc};

use purser_protocol::{LeaseUuid, TransportError, chain::ChainError, provider::ProviderError};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

pub use evidence::{Inclusion, Receipt, Reconciliation, Submission};
pub(crate) use kind::ErrorCircumstance;
pub use kind::{ErrorKind, Shortfall, Step};
pub use problem::{ListedProblem, ProblemKind};

use super::{
    advice::Advice,
    operation::OperationId,
    redact::redact,
    remedy::Remedy,
    storage::{StorageError, StorageFault},
};

/// A failure. Its JSON form is `{code, message, details}`.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "serde_json::Value"))]
pub struct Error(Box<ErrorParts>);

#[derive(Clone, Debug)]
struct ErrorParts {
    kind: ErrorKind,
    circumstance: Option<ErrorCircumstance>,
    message: String,
    /// Whether the step that failed sent nothing. That is said only while no earlier step is known to have sent anything.
    own_step_sent_nothing: bool,
    hint: Option<String>,
    /// The steps that `hint` names.
    advice: Vec<Advice>,
    problems: Vec<ListedProblem>,
    lease: Option<LeaseUuid>,
    operation: Option<OperationId>,
    partial: bool,
    sent: Option<bool>,
    submission: Option<Submission>,
    receipt: Option<Receipt>,
    reconciliation: Option<Reconciliation>,
    extra: Map<String, Value>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error for a hook to return. The message must be safe to show and hold no secret.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(ErrorParts {
            kind,
            circumstance: None,
            message: message.into(),
            own_step_sent_nothing: false,
            hint: None,
            advice: Vec::new(),
            problems: Vec::new(),
            lease: None,
            operation: None,
            partial: false,
            sent: None,
            submission: None,
            receipt: None,
            reconciliation: None,
            extra: Map::new(),
            cause: None,
        }))
    }

    /// Says what to do next, in place of any earlier hint and its advice.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self.0.advice.clear();
        self
    }

    /// Adds a step that the hint names.
    pub fn advise(mut self, advice: Advice) -> Self {
        self.0.advice.push(advice);
        self
    }

    /// Records what led to this error.
    pub fn caused_by(mut self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.cause = Some(Arc::new(cause));
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// The stable code, such as `TX_FAILED`.
    pub fn code(&self) -> &'static str {
        self.0.kind.code()
    }

    /// What to do next, if that is known, in words that name no host's command or flag.
    pub fn next_step(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The faults that the message lists, if it lists any.
    pub fn problems(&self) -> &[ListedProblem] {
        &self.0.problems
    }

    /// The lease that the flow created or acted on.
    pub fn lease(&self) -> Option<LeaseUuid> {
        self.0.lease
    }

    /// The operation that is left open. Something is paid for or sent, and resuming finishes it.
    pub fn unfinished(&self) -> Option<&OperationId> {
        self.0.operation.as_ref()
    }

    /// Whether a lease was created although the flow failed.
    pub fn is_partial(&self) -> bool {
        self.0.partial
    }

    /// Whether this only reports a recovery after which the app runs as it was asked for, domain included.
    pub fn is_complete(&self) -> bool {
        self.arose_in(ErrorCircumstance::NothingUndone)
    }

    /// Whether the cause is a journal that cannot be understood, and so must be restored or set aside.
    pub fn is_journal_damaged(&self) -> bool {
        let mut causes = std::iter::successors(std::error::Error::source(self), |cause| cause.source());
        causes.any(|cause| cause.downcast_ref().map(StorageError::fault) == Some(StorageFault::Damaged))
    }

    /// Whether a transaction that counts, or may yet count, left this process. `None` proves nothing.
    pub fn sent(&self) -> Option<bool> {
        let ErrorParts { submission, receipt, reconciliation, sent, .. } = &*self.0;
        let reconciled = reconciliation.as_ref().is_some_and(|found| found.sent() == Some(true));
        if submission.is_some() || receipt.is_some() || reconciled { Some(true) } else { *sent }
    }

    /// The transaction that failed, or whose outcome is unknown.
    pub fn submission(&self) -> Option<&Submission> {
        self.0.submission.as_ref()
    }

    /// The transaction that succeeded before the failure.
    pub fn receipt(&self) -> Option<&Receipt> {
        self.0.receipt.as_ref()
    }

    /// What is known of a teardown that failed.
    pub fn reconciliation(&self) -> Option<&Reconciliation> {
        self.0.reconciliation.as_ref()
    }

    /// Whether running the same call again is safe and may help.
    ///
    /// Only a read that failed in passing qualifies. Any sign of a payment, anywhere in the causes, is a veto.
    pub fn is_retryable(&self) -> bool {
        let mut transient = None;
        for cause in std::iter::successors(Some(self as &(dyn std::error::Error + 'static)), |error| error.source()) {
            let verdict = if let Some(error) = cause.downcast_ref::<Self>() {
                let is_read = error.kind().is_failed_read();
                if !is_read || error.is_partial() || error.sent() == Some(true) || error.unfinished().is_some() {
                    return false;
                }
                None
            } else {
                (cause.downcast_ref().map(ChainError::is_transient))
                    .or_else(|| cause.downcast_ref().map(ProviderError::is_transient))
                    .or_else(|| cause.downcast_ref::<TransportError>().map(|error| error.fault.is_transient()))
            };
            transient = transient.or(verdict);
        }
        transient == Some(true)
    }

    /// The facts as JSON, with secrets hidden.
    pub fn details(&self) -> Map<String, Value> {
        let parts = &*self.0;
        let mut details = parts.extra.clone();
        let typed = [
            parts.kind.details(),
            parts.submission.as_ref().map_or(Value::Null, Submission::details),
            parts.receipt.as_ref().map_or(Value::Null, Receipt::details),
            json!({
                "lease_uuid": parts.lease,
                "operation_id": parts.operation,
                "partial": parts.partial.then_some(true),
                "sent": self.sent(),
                "reconciliation": parts.reconciliation,
            }),
        ];
        for fields in typed {
            if let Value::Object(fields) = fields {
                details.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
            }
        }
        details.values_mut().for_each(redact);
        details
    }
}

/// What the flows add as an error travels outwards.
impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn declined() -> Self {
        Self::new(ErrorKind::Declined, "declined").having_sent_nothing()
    }

    /// The message, for an error that quotes this one. It makes no claim about what was sent.
    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    /// The message's first line. The other lines can quote an app's logs.
    pub(crate) fn headline(&self) -> &str {
        self.0.message.lines().next().unwrap_or_default()
    }

    pub(crate) fn having_sent_nothing(mut self) -> Self {
        self.0.own_step_sent_nothing = true;
        self
    }

    pub(crate) fn with_remedy(self, remedy: &Remedy, lease: LeaseUuid) -> Self {
        remedy.advice(lease).into_iter().fold(self.hint(remedy.to_string()), Self::advise)
    }

    pub(crate) fn with_problems(mut self, problems: impl IntoIterator<Item = ListedProblem>) -> Self {
        self.0.problems.extend(problems);
        self
    }

    pub(crate) fn detail(mut self, key: &str, value: impl Serialize) -> Self {
        match serde_json::to_value(value) {
            Ok(Value::Null) | Err(_) => self.0.extra.shift_remove(key),
            Ok(value) => self.0.extra.insert(key.to_owned(), value),
        };
        self
    }

    pub(crate) fn with_circumstance(mut self, circumstance: impl Into<Option<ErrorCircumstance>>) -> Self {
        self.0.circumstance = circumstance.into();
        self
    }

    pub(crate) fn arose_in(&self, circumstance: ErrorCircumstance) -> bool {
        self.0.circumstance == Some(circumstance)
    }

    /// Adds a line to the message.
    pub(crate) fn note(mut self, line: impl fmt::Display) -> Self {
        self.0.message = format!("{}\n{line}", self.0.message);
        self
    }

    /// An error of another kind that keeps this one's evidence, and this one as its cause.
    pub(crate) fn wrap(self, kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(ErrorParts { kind, message: message.into(), own_step_sent_nothing: false, ..(*self.0).clone() }))
            .caused_by(self)
    }

    /// The call's own work sent nothing, but it would be false to say so of the call.
    pub(crate) fn after_earlier_payment(self) -> Self {
        self.after_payment("Work that was interrupted earlier was taken up first, and is paid for: see the history.")
    }

    /// The step that failed sent nothing, but an earlier step of the call did, as `note` says.
    pub(crate) fn after_payment(self, note: impl fmt::Display) -> Self {
        self.with_sent(true).note(note)
    }

    pub(crate) fn with_lease(mut self, lease: LeaseUuid) -> Self {
        self.0.lease = Some(lease);
        self
    }

    pub(crate) fn partial(mut self) -> Self {
        self.0.partial = true;
        self
    }

    pub(crate) fn left_open(mut self, operation: &OperationId) -> Self {
        self.0.operation = Some(operation.clone());
        self.0.sent = self.0.sent.filter(|&sent| sent);
        self
    }

    pub(crate) fn concluded(mut self) -> Self {
        self.0.operation = None;
        self
    }

    pub(crate) fn with_sent(mut self, sent: bool) -> Self {
        self.0.sent = Some(sent);
        self
    }

    pub(crate) fn with_submission(mut self, submission: Submission) -> Self {
        self.0.submission = Some(submission);
        self
    }

    pub(crate) fn with_receipt(mut self, receipt: Option<Receipt>) -> Self {
        self.0.receipt = self.0.receipt.take().or(receipt);
        self
    }

    pub(crate) fn with_reconciliation(mut self, reconciliation: Option<Reconciliation>) -> Self {
        self.0.reconciliation = reconciliation;
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        if !self.0.own_step_sent_nothing || self.sent() == Some(true) {
            return Ok(());
        }
        let is_one_line = self.headline() == self.message();
        f.write_str(if is_one_line { "; nothing was sent" } else { "\nNothing was sent." })
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.as_deref().map(|cause| cause as _)
    }
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"code": self.code(), "message": self.to_string(), "details": self.details()}).serialize(serializer)
    }
}
