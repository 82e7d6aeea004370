//! `purser down`.

use purser_core::Error;

use super::{AppArgument, Context, journal};
use crate::failure::Failure;

pub(super) async fn run(app: AppArgument, context: &Context) -> Result<(), Failure> {
    let (purser, terminal) = journal::connect_despite_damage(context).await?;
    let outcome = terminal.run(purser.close_app(&app.app, &terminal, &terminal.options())).await?;
    if let Some(lease) = outcome.as_ref().err().and_then(Error::lease) {
        app.teach_name(lease, &purser, &terminal).await;
    }
    let closed = outcome.map_err(|error| AppArgument::explain(error, &terminal))?;
    context.print(&closed, || closed.to_string())
}
