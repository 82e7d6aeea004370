//! The examples in `--help`, and completions for shells.

use clap_complete::Shell;
use purser_operations::operations;

use crate::{command_line, failure::Failure, output};

/// The examples that only suit a terminal: what each does, and how it is typed. An operation declares its others.
const EXAMPLES: &[(&str, &str)] = &[
    ("In CI: ask nothing, and print the result as JSON", "up app.json --network testnet --yes --json"),
    ("Read the app from standard input", "up - --name blog < compose.yaml"),
    ("Accept the risks that the plan names, which --yes does not", "up --yes --accept-risk public-port,other-project"),
    ("Set up this folder's project", "init"),
    ("Choose the app's name, and where its builds go", "init --name shop --registry ghcr.io/me/shop"),
    ("List what a provider cannot run in this folder's Compose file", "check"),
    ("With an override and its own variables", "check compose.yaml -f compose.prod.yaml --env-file prod.env"),
    ("In CI, take a secret's new value from a file", "secret set shop TLS_KEY --yes < key.pem"),
    ("Print a database's password", "secret show shop POSTGRES_PASSWORD"),
    ("Print what plain restic needs to read the snapshots", "backup key shop"),
    ("Go on printing new lines", "logs blog --follow"),
    ("In CI, for an app whose volumes may go", "down blog --yes --accept-risk data-loss"),
    ("Unattended: end a lease whose app cannot start", "resume --yes --recover cancel-lease,close-lease"),
    ("Look at every app once a minute", "watch --every 1m"),
    ("From cron", "watch --once"),
    ("Go on after the journal was damaged", "journal set-aside"),
    ("Give staging a network and a budget of its own", "account new staging --credit 5PWR --fees 2PWR"),
    ("Deploy in the account staging", "up --account staging"),
    ("See what each account has left", "account ls"),
    ("Add credit", "account fund staging --credit 5PWR"),
    ("Print the secret for a CI's PURSER_ACCOUNT_KEY", "account key ci"),
    ("End its apps, and stop paying for it", "account close staging"),
    ("Make a wallet", "wallet new"),
    ("Take a recovery phrase from a file", "wallet import < phrase.txt"),
    ("Show where to send tokens", "wallet address --network mainnet"),
    ("Move tokens out", "wallet send ADDRESS 5PWR"),
    ("Write the recovery phrase down again", "wallet export"),
    ("Get test tokens", "wallet faucet --network testnet"),
    ("The command to give an MCP client", "mcp --network testnet"),
    ("Answer the plan that an agent has proposed", "approve"),
    ("Serve the sandbox with the real chain's pace", "sandbox serve --block-time 6s"),
    ("Rehearse a provider's outage", "sandbox serve --fault provider-down"),
    ("Start afresh", "sandbox reset"),
    ("Start the service, and print a link to its console", "serve"),
    ("Reach it from a phone", "serve --relay https://relay.example.com --console https://console.example.com"),
    ("Behind a proxy that does TLS", "relay --port 8792"),
    ("For another Agent Service", "adapter --relay https://relay.example.com --service http://127.0.0.1:8790"),
    ("Pair this computer, with the link in a file", "connect - < link.txt"),
    ("Reach the machines that it is paired with", "connect"),
    ("List the devices that are paired with this machine", "devices"),
    ("Cut one off", "devices revoke 3f9a01c2d4e5b687"),
    ("Write the files to host for a phone", "console export site"),
    ("Check a running service with one of its agents", "conform http://127.0.0.1:8790 --agent claude"),
    ("For bash", "completions bash > ~/.local/share/bash-completion/completions/purser"),
    ("For zsh, into a folder on its fpath", "completions zsh > ~/.zfunc/_purser"),
    ("For fish", "completions fish > ~/.config/fish/completions/purser.fish"),
];

fn examples() -> impl Iterator<Item = (&'static str, String)> {
    let declared = operations::declarations().into_iter().flat_map(|declaration| declaration.examples);
    declared.chain(EXAMPLES).map(|(purpose, words)| (*purpose, format!("purser {words}")))
}

/// Gives each command the examples that run it or one of its subcommands.
pub(crate) fn with_examples(root: clap::Command) -> clap::Command {
    let examples: Vec<_> = examples().collect();
    root.mut_subcommands(|command| illustrate(command, "purser", &examples))
}

fn illustrate(command: clap::Command, parent: &str, examples: &[(&str, String)]) -> clap::Command {
    let path = format!("{parent} {}", command.get_name());
    let is_own = |line: &str| line.strip_prefix(&path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    let own = examples.iter().filter(|(_, line)| is_own(line));
    let listed: String = own.map(|(purpose, line)| format!("\n  # {purpose}\n  {line}")).collect();
    let notes = command.get_after_help().map(|notes| format!("{notes}\n\n")).unwrap_or_default();
    let short = format!("{notes}Examples:{listed}");
    let long = command.get_after_long_help().map(|more| format!("{more}\n\n{short}"));
    let command = command.after_help(short).mut_subcommands(|command| illustrate(command, &path, examples));
    long.into_iter().fold(command, clap::Command::after_long_help)
}

pub(crate) fn completions(shell: Shell) -> Result<(), Failure> {
    // The generator would offer hidden commands too.
    let whole = command_line();
    let shown = whole.get_subcommands().filter(|command| !command.is_hide_set());
    let command = clap::Command::new("purser").version(env!("CARGO_PKG_VERSION")).args(whole.get_arguments());
    // It panics at a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command.subcommands(shown), "purser", &mut script);
    output::data(String::from_utf8_lossy(&script).trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command() -> clap::Command {
        with_examples(command_line())
    }

    #[test]
    fn the_command_line_is_well_formed() {
        command().debug_assert();
    }

    #[test]
    fn every_example_is_accepted() {
        for (_, line) in examples() {
            let words = line.split(' ').take_while(|word| !matches!(*word, "<" | ">"));
            command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{line}: {error}"));
        }
    }

    #[test]
    fn both_helps_of_every_command_show_an_example_of_it() {
        let mut waiting = vec![("purser".to_owned(), command())];
        while let Some((path, mut command)) = waiting.pop() {
            let shown = command.get_subcommands().filter(|command| !command.is_hide_set());
            waiting.extend(shown.map(|command| (format!("{path} {}", command.get_name()), command.clone())));
            for help in [command.render_help(), command.render_long_help()] {
                assert!(help.to_string().contains(&format!("  {path}")), "{path} has no example:\n{help}");
            }
        }
    }
}
