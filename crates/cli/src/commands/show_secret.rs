//! `purser secret show`. It is no operation, so that no model and no page can ask for a value.

use std::io::{self, IsTerminal};

use purser_operations::arguments::SecretArgument;
use purser_protocol::text::clean_lines;
use serde_json::json;

use crate::{failure::Failure, invocation::Invocation, terminal::Terminal, wiring::Records};

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub(crate) struct Arguments {
    #[command(flatten)]
    secret: SecretArgument,
}

pub(crate) fn command() -> clap::Command {
    <Arguments as clap::Args>::augment_args(clap::Command::new("show")).about("Print a secret's value").long_about(None)
}

pub(crate) async fn run(Arguments { secret }: Arguments, invocation: &Invocation) -> Result<(), Failure> {
    let purser = invocation.connect(Records::Kept)?;
    let terminal = Terminal::new(&purser, &invocation.globals);
    let context = terminal.context();
    let read = async {
        let (lease, name) = secret.find(&context).await?;
        let value = context.unless_aborted(purser.secret(lease, &name)).await??;
        Ok::<_, purser_operations::Failure>((name, value))
    };
    let (name, value) = match terminal.run(read).await? {
        Ok(found) => found,
        Err(failure) => return Err(context.explain(failure).await.into()),
    };
    // A provider could put control codes in what it sends back, and a pipe needs the exact value.
    let text = if io::stdout().is_terminal() { clean_lines(value.expose()) } else { value.expose().to_owned() };
    invocation.print(&json!({"name": name, "value": value.expose()}), || text)
}
