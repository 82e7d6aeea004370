//! `purser down`.

use super::{AppArgument, Context};
use crate::{failure::Failure, wiring::Records};

pub(super) async fn run(app: AppArgument, context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = context.connect(Records::Kept)?;
    let lease = app.find(&purser, &terminal).await?;
    let closed = terminal.finish(purser.close_lease(lease, &terminal, &terminal.options())).await?;
    context.print(&closed, || closed.to_string())
}
