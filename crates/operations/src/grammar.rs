//! The operations as commands, for every host that reads a command line.

use clap::{
    ArgMatches, Command,
    error::{ContextKind, ContextValue},
};
use purser_protocol::text::{clean, clean_lines, nearest};

use crate::{Call, Declaration, Failure, Operation, Visitor, operations};

/// The first words that are no operation themselves, each with its line in a list of commands.
const GROUPS: [(&str, &str); 3] = [
    ("domain", "Set, clear or look up a custom domain"),
    ("backup", "Take or list snapshots of an app's data"),
    ("secret", "List or change the secrets that live with an app"),
];

/// Adds a subcommand for each operation.
pub fn with_operations(root: Command) -> Command {
    struct Adding(Command);
    impl Visitor for Adding {
        fn visit<O: Operation>(&mut self) {
            self.0 = with_operation::<O>(std::mem::take(&mut self.0));
        }
    }
    let mut adding = Adding(root);
    operations::visit_all(&mut adding);
    adding.0
}

fn with_operation<O: Operation>(root: Command) -> Command {
    let Declaration { command, summary, .. } = O::DECLARATION;
    let describe = |word| O::augment_args(Command::new(word)).about(summary).long_about(None);
    let Some((group, word)) = command.split_once(' ') else { return root.subcommand(describe(*command)) };
    let root = match GROUPS.iter().find(|(name, _)| *name == group && root.find_subcommand(group).is_none()) {
        Some((_, about)) => {
            root.subcommand(Command::new(group).about(about).subcommand_required(true).arg_required_else_help(true))
        }
        None => root,
    };
    root.mut_subcommands(|parent| if parent.get_name() == group { parent.subcommand(describe(word)) } else { parent })
}

/// The operation that a parsed command line names, unless it names a command of the host's own.
pub fn find_call(root: &ArgMatches) -> Result<Option<Box<dyn Call>>, clap::Error> {
    struct Finding<'a> {
        command: String,
        arguments: &'a ArgMatches,
        found: Option<Result<Box<dyn Call>, clap::Error>>,
    }
    impl Visitor for Finding<'_> {
        fn visit<O: Operation>(&mut self) {
            if O::DECLARATION.command == self.command {
                self.found = Some(O::from_arg_matches(self.arguments).map(|operation| Box::new(operation) as _));
            }
        }
    }
    let mut words = Vec::new();
    let mut arguments = root;
    while let Some((word, inner)) = arguments.subcommand() {
        words.push(word);
        arguments = inner;
    }
    let mut finding = Finding { command: words.join(" "), arguments, found: None };
    operations::visit_all(&mut finding);
    finding.found.transpose()
}

/// Why a command line was refused. `show` gives a command's words as this host's user types them.
///
/// A word that is no command gets the one that was probably meant.
pub fn explain_misuse(error: &clap::Error, root: &Command, words: &[String], show: impl Fn(&str) -> String) -> Failure {
    let Some(ContextValue::String(typed)) = error.get(ContextKind::InvalidSubcommand) else {
        // clap has no form of its message without the label, which each host writes itself.
        let text = clean_lines(&error.render().to_string());
        return Failure::bad_input(text.trim_start_matches("error: ").trim_end());
    };
    // A flag's value may be spelt like a command, so only the parser can tell what came before the slip.
    let lenient = root.clone().multicall(false).no_binary_name(true).ignore_errors(true);
    let before = lenient.try_get_matches_from(words.iter().take_while(|word| *word != typed)).ok();
    let group = before.and_then(|before| root.find_subcommand(before.subcommand_name()?));
    let group = group.filter(|command| command.has_subcommands());
    let prefix = group.map(|group| format!("{} ", group.get_name())).unwrap_or_default();
    let meant = match group {
        Some(group) => nearest(typed, visible_subcommands(group)).map(|word| format!("{prefix}{word}")),
        None => meant_by(typed, root).map(str::to_owned),
    };
    let failure = Failure::bad_input(format!("there is no command `{prefix}{}`", clean(typed)));
    match meant {
        Some(meant) => failure.hint(format!("did you mean {}?", show(&meant))),
        None => failure.hint(format!("{} lists the commands", show(format!("help {prefix}").trim_end()))),
    }
}

fn meant_by<'a>(typed: &str, root: &'a Command) -> Option<&'a str> {
    let declarations = operations::declarations();
    let others = declarations.iter().flat_map(|declaration| declaration.other_commands.iter().copied());
    let meant = nearest(typed, visible_subcommands(root).chain(others))?;
    let owner = declarations.iter().find(|declaration| declaration.other_commands.contains(&meant));
    Some(owner.map_or(meant, |declaration| declaration.command))
}

fn visible_subcommands(command: &Command) -> impl Iterator<Item = &str> {
    command.get_subcommands().filter(|command| !command.is_hide_set()).map(Command::get_name)
}
