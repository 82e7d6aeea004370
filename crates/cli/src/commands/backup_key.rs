//! `purser backup key`. It is no operation, so that no model and no page can ask for the password.

use purser_operations::arguments::RepositoryArgument;
use purser_protocol::text::clean_lines;
use serde_json::json;

use crate::{failure::Failure, invocation::Invocation, output, terminal::Terminal, wiring::Records};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    repository: RepositoryArgument,
}

pub(crate) fn command() -> clap::Command {
    <Arguments as clap::Args>::augment_args(clap::Command::new("key"))
        .about("Print the repository and the password, with which plain restic reads an app's snapshots")
        .long_about(None)
}

pub(crate) async fn run(arguments: Arguments, invocation: &Invocation) -> Result<(), Failure> {
    let purser = invocation.connect(Records::Kept)?;
    let terminal = Terminal::new(&purser, &invocation.globals);
    let context = terminal.context();
    let repository = match terminal.run(arguments.repository.find(&context)).await? {
        Ok(found) => found,
        Err(failure) => return Err(context.explain(failure).await.into()),
    };
    let (location, password) = (&repository.location, repository.password.expose());
    let credentials: Vec<_> = repository.credentials.keys().map(|name| name.as_str()).collect();
    // A provider has had its hands on both, and a shell may be given this text.
    let quoted = |text: &str| format!("'{}'", clean_lines(text).replace('\'', r"'\''"));
    let document = json!({"repository": location, "password": password, "credentials": credentials});
    let needs = repository.needs_of_plain_restic();
    if !needs.is_empty() && !invocation.globals.json {
        output::say(format!("restic also needs {}.", needs.join(" and ")));
    }
    invocation.print(&document, || {
        format!("export RESTIC_REPOSITORY={}\nexport RESTIC_PASSWORD={}", quoted(location), quoted(password))
    })
}
