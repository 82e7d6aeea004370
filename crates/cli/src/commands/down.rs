//! `purser down`.

use super::{AppArgument, Context, journal};
use crate::failure::Failure;

pub(super) async fn run(app: AppArgument, context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = journal::connect_despite_damage(context).await?;
    let lease = app.find(&purser, &terminal).await?;
    let closed = terminal.finish(purser.close_lease(lease, &terminal, &terminal.options())).await?;
    context.print(&closed, || closed.to_string())
}
