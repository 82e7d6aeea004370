//! What a prompt of the `manifest` kind can say. Nothing in it approves, or chooses a network or a wallet.

use clap::{Arg, ArgAction, ColorChoice, Command, error::ErrorKind as Misuse};
use purser_mcp::PlanId;
use purser_operations::{Call, Failure, grammar, text::Detail};
use purser_protocol::text::{clean_lines, looks_like_mnemonic};

const MAX_BYTES: usize = 4096;
const APPROVE: &str = "approve";
const ID: &str = "ID";
const VERBOSE: &str = "verbose";
/// Words of the command line that would be out of place here, and why.
const WITHHELD: [(&[&str], &str); 4] = [
    (&["--yes", "-y", "--accept-risk", "--recover"], "leave it out, and answer the request that follows"),
    (&["--network"], "the network is the one that `purser serve` was started with"),
    (&["account", "--account"], "accounts are managed in a terminal, and `purser serve --account NAME` acts as one"),
    (&["wallet"], "the wallet is managed in a terminal, with `purser wallet`"),
];

pub(crate) enum Request {
    Help(String),
    Call(Box<dyn Call>, Detail),
    /// Shows a waiting plan's card: the one with this id, or the only one.
    WaitingPlan(Option<PlanId>),
}

pub(crate) fn parse(prompt: &str) -> Result<Request, Failure> {
    let words =
        words(prompt).map_err(|problem| Failure::bad_input(problem).hint("send one command; `help` lists them"))?;
    refuse_withheld(&words)?;
    match read(&words) {
        Ok(request) => Ok(request),
        Err(error)
            if matches!(error.kind(), Misuse::DisplayHelp | Misuse::DisplayHelpOnMissingArgumentOrSubcommand) =>
        {
            Ok(Request::Help(clean_lines(&error.render().to_string())))
        }
        Err(error) => {
            let failure = grammar::explain_misuse(&error, &commands(), &words, |command| format!("`{command}`"));
            Err(match error.kind() {
                Misuse::InvalidSubcommand => failure.hint("this agent has no model, and takes only commands"),
                _ => failure,
            })
        }
    }
}

fn read(words: &[String]) -> Result<Request, clap::Error> {
    let matches = commands().try_get_matches_from(words)?;
    if let Some(arguments) = matches.subcommand_matches(APPROVE) {
        return Ok(Request::WaitingPlan(arguments.get_one(ID).copied()));
    }
    let call = grammar::find_call(&matches)?.ok_or_else(|| clap::Error::new(Misuse::MissingSubcommand))?;
    let is_verbose = matches.subcommand().is_some_and(|(_, flags)| flags.get_flag(VERBOSE));
    Ok(Request::Call(call, if is_verbose { Detail::Verbose } else { Detail::BriefWithSources }))
}

/// With `multicall`, usage lines begin with the command and name no program.
fn commands() -> Command {
    let root = Command::new("manifest")
        .about("Deploy and look after apps. Whatever spends or changes something asks first")
        .help_template("{about}\n\n{subcommands}\n\n`help COMMAND` lists a command's options.")
        .multicall(true)
        .subcommand_required(true)
        .color(ColorChoice::Never)
        .term_width(100);
    let verbose = Arg::new(VERBOSE).long(VERBOSE).short('v').action(ArgAction::SetTrue).global(true);
    let verbose = verbose.help("Also show ids, hashes and notes");
    let id = Arg::new(ID).value_parser(clap::value_parser!(PlanId)).help("The plan's id [default: the one that waits]");
    let approve =
        Command::new(APPROVE).about("Show a plan that an MCP client has left waiting, and ask about it").arg(id);
    grammar::with_operations(root).mut_subcommands(|command| command.arg(&verbose)).subcommand(approve)
}

fn refuse_withheld(words: &[String]) -> Result<(), Failure> {
    for (place, word) in words.iter().enumerate() {
        // Anywhere but first, a word such as `wallet` is an app's name.
        if place > 0 && !word.starts_with('-') {
            continue;
        }
        let name = word.split('=').next().unwrap_or_default();
        if let Some((_, reason)) = WITHHELD.iter().find(|(withheld, _)| withheld.contains(&name)) {
            return Err(Failure::bad_input(format!("a prompt cannot use `{name}`")).hint(*reason));
        }
    }
    Ok(())
}

/// A prompt may come as it was pasted: in backticks, after a mention, or with the program's name.
fn words(prompt: &str) -> Result<Vec<String>, String> {
    let line = prompt.trim_start_matches('\u{feff}').trim().trim_matches('`').trim();
    if line.len() > MAX_BYTES {
        return Err(format!("a command has at most {MAX_BYTES} bytes"));
    }
    if line.lines().count() > 1 || looks_like_mnemonic(line) {
        return Err("that is not one command on one line".to_owned());
    }
    let words = shlex::split(line).ok_or("a quotation mark is not closed")?;
    let is_address = |word: &String| matches!(word.as_str(), "purser" | "@manifest");
    let mut words: Vec<_> = words.into_iter().skip_while(is_address).collect();
    match words.first_mut() {
        Some(first) if matches!(first.as_str(), "--help" | "-h" | "?") => *first = "help".to_owned(),
        // A phone's keyboard begins with a capital.
        Some(first) => first.make_ascii_lowercase(),
        None => words.push("help".to_owned()),
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use purser_mcp::toolbox;
    use purser_operations::operations;

    use super::*;

    fn call(prompt: &str) -> (Box<dyn Call>, Detail) {
        match parse(prompt) {
            Ok(Request::Call(call, detail)) => (call, detail),
            Ok(_) => panic!("{prompt} is no operation"),
            Err(failure) => panic!("{prompt}: {}", failure.message()),
        }
    }

    fn refusal(prompt: &str) -> String {
        let Err(failure) = parse(prompt) else { panic!("{prompt} is accepted") };
        format!("{}\n{}", failure.message(), failure.hints().join("\n"))
    }

    #[test]
    fn every_operation_is_a_prompt_and_has_exactly_one_tool() {
        commands().debug_assert();
        for declaration in operations::declarations() {
            assert!(!declaration.examples.is_empty(), "{} has no example", declaration.name);
            for (_, example) in declaration.examples {
                assert_eq!(call(example).0.declaration(), declaration);
            }
            let tools = toolbox::tools().iter().filter(|tool| tool.serves(declaration));
            assert_eq!(tools.count(), 1, "{}", declaration.name);
        }
    }

    #[test]
    fn any_command_may_be_verbose() {
        for prompt in ["ls --verbose", "domain set a b.example -v", "credit -v", "credit fund 5 PWR --verbose"] {
            assert_eq!(call(prompt).1, Detail::Verbose, "{prompt}");
        }
        assert_eq!(call("ls").1, Detail::BriefWithSources);
    }

    #[test]
    fn a_command_may_come_as_it_was_pasted() {
        for pasted in ["`up \"my app.yaml\"`", "\u{feff} purser up my\\ app.yaml\r\n", "@manifest Up 'my app.yaml'"] {
            assert_eq!(words(pasted).unwrap(), ["up", "my app.yaml"], "{pasted}");
        }
    }

    #[test]
    fn a_word_that_is_no_command_leads_to_one() {
        assert!(refusal("deploy my blog").contains("did you mean `up`?"));
        assert!(refusal("domain sett a b.example").contains("did you mean `domain set`?"));
        for prompt in ["please help me", "ls\ndown a", "up 'a", &"a".repeat(5000)] {
            assert!(refusal(prompt).contains("`help`"), "{prompt}");
        }
    }

    #[test]
    fn nothing_in_a_prompt_approves_or_picks_a_network() {
        for prompt in ["up --yes", "down a -y", "up --accept-risk=data-loss", "--network mainnet ls", "wallet new"] {
            assert!(refusal(prompt).starts_with("a prompt cannot use"), "{prompt}");
        }
        assert_eq!(call("down wallet").0.describe(), "End wallet");
        assert!(refusal("resume --abandon 1").contains("--abandon"));
        assert!(refusal("ls; down a").contains("no command"));
    }
}
