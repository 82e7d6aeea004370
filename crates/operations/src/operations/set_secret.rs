//! `secret set`.

use purser_core::{SecretResult, SecretValue};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Argument, Context, Declaration, Effect, Failure, JournalUse, Operation,
    arguments::{SecretArgument, Wait},
    text::Screen,
};

/// Gives one of an app's secrets another value.
#[derive(clap::Args, Deserialize, JsonSchema)]
#[command(allow_missing_positional = true)]
pub struct SetSecret {
    #[command(flatten)]
    #[serde(flatten)]
    secret: SecretArgument,
    /// Make a new random value, which nobody is shown
    #[arg(long)]
    #[serde(default)]
    generate: bool,
    /// The value, for a program that holds it already. Never ask a person to put one in a conversation
    #[arg(skip)]
    value: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    wait: Wait,
}

impl Operation for SetSecret {
    const DECLARATION: &Declaration = &Declaration {
        name: "set_secret",
        command: "secret set",
        other_commands: &[],
        title: "Change a secret",
        summary: "Give a secret a value from a prompt or standard input, and restart the app",
        description: "Changes one of the secrets that live with a running app, and restarts the app with it. A \
            database keeps its old password, so changing that one here alone locks the app out. For a value that a \
            person holds, have them run `purser secret set NAME` in a terminal. There is no fee. The user is asked first.",
        effect: Effect::Changes { spends: false, destroys: true, is_idempotent: false },
        journal: JournalUse::Kept,
        examples: &[
            ("Type a new value for this folder's app", "secret set STRIPE_KEY"),
            ("Replace a key that has leaked with a random one", "secret set shop SECRET_KEY --generate"),
        ],
    };

    type Output = SecretResult;

    async fn run(&self, context: &Context<'_>) -> Result<Self::Output, Failure> {
        let options = self.wait.options(context)?;
        let (lease, name) = self.secret.find(context).await?;
        let generate = context.dialect.argument(&Argument::named("generate"));
        let value = match (&self.value, self.generate) {
            (Some(_), true) => {
                return Err(
                    Failure::bad_input("a value was given and is to be generated").hint("give only one of them")
                );
            }
            (Some(value), false) => SecretValue::new(value)?,
            (None, true) => SecretValue::generate()?,
            (None, false) => context.host.read_secret(&name).await?.ok_or_else(|| {
                Failure::bad_input(format!("no value was given for {name}"))
                    .hint(format!("pass {generate}, or have a person run `purser secret set {name}` in a terminal"))
            })?,
        };
        Ok(context.purser.set_secret(lease, name, value, &context.hooks(), &options).await?)
    }

    fn text(&self, set: &Self::Output, context: &Context<'_>) -> Screen {
        let name = &set.secret.name;
        let app = context.app(set.lease_uuid);
        let mut screen = Screen::default();
        screen.data(match set.is_changed {
            true => format!("{name} is set, and {app} is running."),
            false => format!("{name} has that value already, so {app} was left as it is."),
        });
        screen
    }

    fn headline(&self) -> String {
        self.secret.app.headline("Change a secret of")
    }
}
