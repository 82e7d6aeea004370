//! What a prompt of the `manifest` kind can say. Nothing in it approves, or chooses a network or a wallet.

use clap::{Args, ColorChoice, Parser, Subcommand, error::ErrorKind as Misuse};
use purser_core::{Error, ErrorKind};
use purser_protocol::text::{clean_lines, looks_like_mnemonic};
use serde_json::{Map, Value, json};

const MAX_BYTES: usize = 4096;
/// Words of the command line that would be out of place here, and why.
const WITHHELD: [(&[&str], &str); 3] = [
    (&["--yes", "-y", "--accept-risk", "--recover"], "leave it out, and answer the request that follows"),
    (&["--network"], "the network is the one that `purser serve` was started with"),
    (&["wallet"], "the wallet is managed in a terminal, with `purser wallet`"),
];

#[derive(Debug, PartialEq)]
pub(crate) enum Order {
    Help(String),
    History,
    /// A tool and its arguments.
    Call(&'static str, Map<String, Value>),
}

/// Deploy and look after apps. Whatever spends or changes something asks first.
#[derive(Parser)]
#[command(multicall = true, color = ColorChoice::Never, term_width = 100)]
#[command(help_template = "{about}\n\n{subcommands}\n\n`help COMMAND` lists a command's options.")]
enum Command {
    /// Deploy or update the app in a Compose file or app spec
    Up(Source),
    /// Show what `up` would do and cost
    Plan(Source),
    /// List the apps
    Ls {
        /// Include leases that have ended
        #[arg(long, short)]
        all: bool,
    },
    /// Show whether an app runs, and where
    Status(App),
    /// Show the end of an app's logs
    Logs {
        #[command(flatten)]
        app: App,
        /// How many lines of each container
        #[arg(long, value_name = "LINES")]
        tail: Option<u32>,
    },
    /// Find out why an app is down
    Doctor(App),
    /// Restart an app's containers
    Restart(App),
    /// Go back to an app's previous release
    Rollback(App),
    /// Bring back an ended app whose data the provider has kept
    Restore(App),
    /// End an app and stop paying for it
    Down(App),
    /// Set, clear or look up a custom domain
    #[command(subcommand)]
    Domain(Domain),
    /// Finish what was interrupted
    Resume,
    /// List past operations
    History,
    /// List the sizes on offer and their prices
    Catalog,
    /// Show how long the credit lasts, or buy more
    Credit {
        #[command(subcommand)]
        purchase: Option<Purchase>,
    },
}

#[derive(Args)]
struct Source {
    /// A file in the working folder [default: the usual ones, such as compose.yaml]
    #[arg(conflicts_with_all = ["image", "port"])]
    file: Option<String>,
    /// Run this image, in place of a file
    #[arg(long, requires = "port")]
    image: Option<String>,
    /// The TCP port that --image serves on
    #[arg(long, requires = "image")]
    port: Option<u16>,
    /// The app's name
    #[arg(long)]
    name: Option<String>,
    /// A size from `catalog`
    #[arg(long)]
    size: Option<String>,
    /// A file of variables for the Compose file; `.env` is never read
    #[arg(long, value_name = "FILE")]
    env_file: Option<String>,
    /// Turn on a Compose profile; may be repeated
    #[arg(long, value_name = "NAME")]
    profile: Vec<String>,
    /// Credit to propose buying with a new lease, such as 5PWR
    #[arg(long, value_name = "AMOUNT")]
    fund: Option<String>,
    /// Update the app if an image's tag has moved, although the file is the same
    #[arg(long)]
    pull: bool,
}

#[derive(Args)]
struct App {
    /// The app's name, or its lease's id
    app: String,
}

#[derive(Subcommand)]
enum Domain {
    /// Claim a domain for an app
    Set {
        #[command(flatten)]
        holder: Holder,
        /// The domain, such as www.example.com
        fqdn: String,
    },
    /// Release an app's domain
    Clear(Holder),
    /// Show which lease holds a domain
    Lookup {
        /// The domain
        fqdn: String,
    },
}

#[derive(Args)]
struct Holder {
    #[command(flatten)]
    app: App,
    /// Which service, if the app has several
    #[arg(long)]
    service: Option<String>,
}

#[derive(Subcommand)]
enum Purchase {
    /// Move tokens from the wallet into credit, which is not refundable
    Fund {
        /// How much, such as 5PWR
        #[arg(required = true, num_args = 1..=2)]
        amount: Vec<String>,
    },
}

pub(crate) fn parse(prompt: &str) -> Result<Order, Error> {
    let invalid = |message: String, hint: &str| Error::new(ErrorKind::InvalidInput, message).hint(hint);
    let words = words(prompt).map_err(|problem| invalid(problem, "send one command; `help` lists them"))?;
    for (place, word) in words.iter().enumerate() {
        let word = word.split('=').next().filter(|word| place == 0 || word.starts_with('-')).unwrap_or_default();
        if let Some((_, reason)) = WITHHELD.iter().find(|(withheld, _)| withheld.contains(&word)) {
            return Err(invalid(format!("a prompt cannot use `{word}`"), reason));
        }
    }
    match Command::try_parse_from(&words) {
        Ok(command) => Ok(command.into_order()),
        Err(error) => {
            let text = clean_lines(&error.render().to_string());
            if matches!(error.kind(), Misuse::DisplayHelp | Misuse::DisplayHelpOnMissingArgumentOrSubcommand) {
                return Ok(Order::Help(text));
            }
            let problem = text.trim_start_matches("error: ").split("\n\nUsage:").next().unwrap_or_default();
            let problem = problem.split("\n\nFor more").next().unwrap_or_default().replace("subcommand", "command");
            Err(invalid(
                problem,
                "this agent has no model and takes commands, such as `up compose.yaml`; `help` lists them",
            ))
        }
    }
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

impl Command {
    fn into_order(self) -> Order {
        let on = |App { app }| json!({"lease_uuid": app});
        let domain = |action, Holder { app, service }, fqdn: Option<String>| {
            let arguments = json!({"action": action, "lease_uuid": app.app, "service_name": service, "fqdn": fqdn});
            ("manage_domain_orchestrated", arguments)
        };
        let (tool, arguments) = match self {
            Self::History => return Order::History,
            Self::Up(source) => ("up", source.into_arguments()),
            Self::Plan(source) => ("plan", source.into_arguments()),
            Self::Ls { all } => ("list_apps", json!({"all": all})),
            Self::Status(app) => ("app_status", on(app)),
            Self::Logs { app, tail } => ("get_logs", json!({"lease_uuid": app.app, "tail": tail})),
            Self::Doctor(app) => ("troubleshoot_deployment_orchestrated", on(app)),
            Self::Restart(app) => ("restart_app", on(app)),
            Self::Rollback(app) => ("rollback_app", on(app)),
            Self::Restore(App { app }) => ("restore_app", json!({"source_lease_uuid": app})),
            Self::Down(app) => ("close_lease_orchestrated", on(app)),
            Self::Domain(Domain::Set { holder, fqdn }) => domain("set", holder, Some(fqdn)),
            Self::Domain(Domain::Clear(holder)) => domain("clear", holder, None),
            Self::Domain(Domain::Lookup { fqdn }) => ("lookup_custom_domain_orchestrated", json!({"fqdn": fqdn})),
            Self::Resume => ("resume", json!({})),
            Self::Catalog => ("browse_catalog", json!({})),
            Self::Credit { purchase: None } => ("credit_balance", json!({})),
            Self::Credit { purchase: Some(Purchase::Fund { amount }) } => {
                ("fund_credit", json!({"amount": amount.join(" ")}))
            }
        };
        let given = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        Order::Call(tool, given.map(|(key, value)| (key.clone(), value.clone())).collect())
    }
}

impl Source {
    fn into_arguments(self) -> Value {
        let Self { file, image, port, name, size, env_file, profile, fund, pull } = self;
        let spec = image.map(|image| json!({"image": image, "port": port}));
        let profiles = (!profile.is_empty()).then_some(profile);
        json!({
            "file": file, "spec": spec, "name": name, "size": size, "fund": fund,
            "env_file": env_file, "profiles": profiles, "pull": pull.then_some(true),
        })
    }
}

#[cfg(test)]
mod tests {
    use purser_mcp::Toolbox;

    use super::*;

    #[test]
    fn every_command_names_a_tool_and_only_arguments_that_it_takes() {
        let toolbox = Toolbox::new(|| unreachable!("listing connects to nothing"));
        let commands = "up a.yaml --name a --size s --fund 1PWR --env-file e --profile p --pull; \
            plan --image i --port 1; ls -a; status a; \
            logs a --tail 5; doctor a; restart a; rollback a; restore a; down a; domain set a b.example --service s; \
            domain clear a; domain lookup b.example; resume; catalog; credit; credit fund 5 PWR";
        for command in commands.split("; ") {
            let Order::Call(name, arguments) = parse(command).unwrap() else { panic!("{command}") };
            let schema = toolbox.tool(name).unwrap().input_schema();
            assert!(arguments.keys().all(|key| schema["properties"].get(key).is_some()), "{command}: {schema}");
        }
    }

    #[test]
    fn up_passes_on_pull_and_chooses_no_size_of_its_own() {
        let Order::Call(_, arguments) = parse("up --image i --port 1 --pull").unwrap() else { panic!("not a call") };
        assert_eq!(json!(arguments), json!({"spec": {"image": "i", "port": 1}, "pull": true}));
    }

    #[test]
    fn a_command_may_come_as_it_was_pasted() {
        let plain = parse("up 'my app.yaml'").unwrap();
        for pasted in ["`up \"my app.yaml\"`", "\u{feff} purser up my\\ app.yaml\r\n", "@manifest Up 'my app.yaml'"] {
            assert_eq!(parse(pasted).unwrap(), plain, "{pasted}");
        }
    }

    #[test]
    fn nothing_in_a_prompt_approves_or_picks_a_network() {
        for prompt in ["up --yes", "down a -y", "up --accept-risk=data-loss", "--network mainnet ls", "wallet new"] {
            assert!(parse(prompt).unwrap_err().to_string().starts_with("a prompt cannot use"), "{prompt}");
        }
        assert!(parse("down wallet").is_ok());
        for prompt in ["ls\ndown a", "ls; down a", "up 'a", "resume --abandon 1", "deploy my blog", &"a".repeat(5000)] {
            assert!(parse(prompt).unwrap_err().next_step().unwrap().contains("`help`"), "{prompt}");
        }
    }
}
