//! What every flow but a deploy has in common.

use crate::model::{Error, ErrorKind, Failure, FlowHooks, run_observer};

/// Runs a flow's body with a `Session` for the client's signer, and tells the hooks of its result.
macro_rules! run_flow {
    ($client:expr, $hooks:expr, $options:expr, |$session:ident| $body:expr) => {
        $crate::flows::run_call!($client, $hooks, $options, |call| {
            let $session = $crate::model::Session::open(&$client, &call).await?;
            $body
        })
    };
}
pub(crate) use run_flow;

/// The same with only a `Call`, for a flow that can do without a signer.
macro_rules! run_call {
    ($client:expr, $hooks:expr, $options:expr, |$call:ident| $body:expr) => {{
        let sink = |event: &$crate::model::Progress| $hooks.on_progress(event);
        let $call = $crate::model::Call::new(&*$client.clock, $options, &sink)?;
        let outcome: Result<_, $crate::model::Error> = Box::pin(async { $body }).await;
        let result = outcome.map_err(|error| $call.conclude(error))?;
        $crate::model::run_observer(|| $hooks.on_complete(&result));
        Ok(result)
    }};
}
pub(crate) use run_call;

/// Tells the hooks of a failed verification or read.
pub(crate) fn report_failure<R>(hooks: &dyn FlowHooks<R>, error: Error) -> Error {
    if !matches!(error.kind(), ErrorKind::Interrupted(_)) {
        run_observer(|| hooks.on_failure(&Failure { reason: error.to_string() }));
    }
    error
}
