//! The examples in `--help`, and completions for shells.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, failure::Failure, output};

/// What each does, and how it is typed. A command shows those that run it or one of its subcommands.
const EXAMPLES: &[(&str, &str)] = &[
    ("Deploy this folder's Compose file, or update the app to match it", "purser up"),
    ("Run one image", "purser up --image nginxinc/nginx-unprivileged:1.27 --port 8080 --name hello"),
    ("In CI: ask nothing, and print the result as JSON", "purser up app.json --network testnet --yes --json"),
    ("Update the app although only an image's tag has moved", "purser up --pull"),
    (
        "Accept the risks that the plan names, which --yes does not",
        "purser up --yes --accept-risk public-port,other-project",
    ),
    ("See what a larger size would cost", "purser plan compose.yaml --size docker-small"),
    ("List what a provider cannot run in this folder's Compose file", "purser check"),
    ("With an override and its own variables", "purser check compose.yaml -f compose.prod.yaml --env-file prod.env"),
    ("List the apps that are being paid for", "purser ls"),
    ("Every lease that the wallet has had, for a script", "purser ls --all --json"),
    ("Show an app's condition and address", "purser status hello"),
    ("Follow one service, from its last 20 lines", "purser logs blog --service web --tail 20 --follow"),
    ("Show what is wrong, and what to change", "purser doctor hello"),
    ("Restart an app, and wait up to two minutes for it", "purser restart hello --wait 2m"),
    ("Undo the last update", "purser rollback hello"),
    ("Bring back an app that ran out of credit", "purser restore blog --fund 5PWR"),
    ("End an app, after a question", "purser down hello"),
    ("In CI, for an app whose volumes may go", "purser down blog --yes --accept-risk data-loss"),
    ("Lead a domain to one service of an app", "purser domain set blog www.example.com --service web"),
    ("Give the domain up", "purser domain clear blog --service web"),
    ("See whether a domain is taken", "purser domain lookup www.example.com"),
    ("Finish what a crash or Ctrl-C left open", "purser resume"),
    ("Unattended: end a lease whose app cannot start", "purser resume --yes --recover cancel-lease,close-lease"),
    ("Look at every app once a minute", "purser watch --every 1m"),
    ("From cron", "purser watch --once"),
    ("See what was sent from this machine", "purser history"),
    ("Go on after the journal was damaged", "purser journal set-aside"),
    ("Compare sizes on testnet", "purser catalog --network testnet"),
    ("Show the credit, and when it runs out", "purser credit"),
    ("Buy credit", "purser credit fund 5PWR"),
    ("Make a wallet", "purser wallet new"),
    ("Take a recovery phrase from a file", "purser wallet import < phrase.txt"),
    ("Show where to send tokens", "purser wallet address --network mainnet"),
    ("Get test tokens", "purser wallet faucet --network testnet"),
    ("The command to give an MCP client", "purser mcp --network testnet"),
    ("Serve the sandbox with the real chain's pace", "purser sandbox serve --block-time 6s"),
    ("Rehearse a provider's outage", "purser sandbox serve --fault provider-down"),
    ("Start afresh", "purser sandbox reset"),
    ("Start the service, and print a link to its console", "purser serve"),
    ("Check a running service with one of its agents", "purser conform http://127.0.0.1:8790 --agent claude"),
    ("For bash", "purser completions bash > ~/.local/share/bash-completion/completions/purser"),
    ("For zsh, into a folder on its fpath", "purser completions zsh > ~/.zfunc/_purser"),
    ("For fish", "purser completions fish > ~/.config/fish/completions/purser.fish"),
];

/// The command line, with its examples.
pub(crate) fn command() -> clap::Command {
    Cli::command().mut_subcommands(|command| illustrate(command, "purser"))
}

fn illustrate(command: clap::Command, parent: &str) -> clap::Command {
    let path = format!("{parent} {}", command.get_name());
    let examples: String = examples_of(&path).map(|(purpose, line)| format!("\n  # {purpose}\n  {line}")).collect();
    let notes = command.get_after_help().map(|notes| format!("{notes}\n\n")).unwrap_or_default();
    let short = format!("{notes}Examples:{examples}");
    let long = command.get_after_long_help().map(|more| format!("{more}\n\n{short}"));
    let command = command.after_help(short).mut_subcommands(|command| illustrate(command, &path));
    long.into_iter().fold(command, clap::Command::after_long_help)
}

fn examples_of(path: &str) -> impl Iterator<Item = &(&str, &str)> {
    EXAMPLES
        .iter()
        .filter(move |(_, line)| line.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' ')))
}

pub(crate) fn completions(shell: Shell) -> Result<(), Failure> {
    // The generator would offer hidden commands too.
    let whole = Cli::command();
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

    #[test]
    fn the_command_line_is_well_formed() {
        command().debug_assert();
    }

    #[test]
    fn every_example_is_accepted() {
        for (_, line) in EXAMPLES {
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
