//! Running any operation from the command line, with the few flags that only a terminal has.

use std::{
    io::{self, IsTerminal, Write},
    ops::ControlFlow,
};

use clap::{ArgMatches, Args, FromArgMatches};
use purser_core::{LogEvent, Purser, Recovery};
use purser_operations::{
    Answer, Call, JournalUse, Operation, grammar,
    operations::{Abandon, Logs, Open},
    text::Screen,
};

use crate::{
    commands::{backup_key, journal, show_secret},
    failure::Failure,
    invocation::Invocation,
    output,
    terminal::Terminal,
    variables,
    wiring::{Identity, Records, SECRET_VARIABLES},
};

#[derive(clap::Args)]
struct RecoverFlag {
    /// If the lease is paid for but the app does not start, take the first of these that applies
    #[arg(long, value_name = "CHOICE", value_enum, value_delimiter = ',')]
    recover: Vec<RecoveryChoice>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RecoveryChoice {
    RetrySetDomain,
    SalvageWithoutDomain,
    CancelLease,
    CloseLease,
}

#[derive(clap::Args)]
struct AbandonFlag {
    /// Give up on an operation whose outcome cannot be learnt. This is a risk
    #[arg(long, value_name = "ID", conflicts_with_all = ["wait_time", "recover"])]
    abandon: Option<String>,
}

#[derive(clap::Args)]
struct FollowFlag {
    /// Keep printing new lines, until Ctrl-C or the lease's end. With --json, each is a line of JSON
    #[arg(long, short)]
    follow: bool,
}

/// Adds the flags that answer a question beforehand, or that need a stream.
pub(crate) fn with_terminal_flags(root: clap::Command) -> clap::Command {
    root.mut_subcommands(|command| match command.get_name() {
        "up" => RecoverFlag::augment_args(command),
        "resume" => AbandonFlag::augment_args(RecoverFlag::augment_args(command)),
        "logs" => FollowFlag::augment_args(command),
        "secret" => command.subcommand(show_secret::command()).about("List, change or show an app's secrets"),
        "backup" => command.subcommand(backup_key::command()),
        _ => command,
    })
}

pub(crate) enum Request {
    Call {
        call: Box<dyn Call>,
        recoveries: Vec<Recovery>,
    },
    Follow(Logs),
    /// Unlike plain `credit`, it needs the phrase, and the journal for the accounts' names.
    CreditWithAccounts(Box<dyn Call>),
    ShowSecret(show_secret::Arguments),
    BackupKey(backup_key::Arguments),
}

impl Request {
    /// Nothing, if the command line names no operation.
    pub(crate) fn find(root: &ArgMatches) -> Result<Option<Self>, clap::Error> {
        if let Some(arguments) = root.subcommand_matches("secret").and_then(|secret| secret.subcommand_matches("show"))
        {
            return Ok(Some(Self::ShowSecret(show_secret::Arguments::from_arg_matches(arguments)?)));
        }
        if let Some(arguments) = root.subcommand_matches("backup").and_then(|backup| backup.subcommand_matches("key")) {
            return Ok(Some(Self::BackupKey(backup_key::Arguments::from_arg_matches(arguments)?)));
        }
        let Some(mut call) = grammar::find_call(root)? else { return Ok(None) };
        let mut recoveries = Vec::new();
        match root.subcommand() {
            Some(("logs", flags)) if FollowFlag::from_arg_matches(flags)?.follow => {
                return Ok(Some(Self::Follow(Logs::from_arg_matches(flags)?)));
            }
            Some(("credit", flags)) if flags.subcommand().is_none() && flags.get_flag("accounts") => {
                return Ok(Some(Self::CreditWithAccounts(call)));
            }
            Some(("up", flags)) => recoveries = RecoverFlag::from_arg_matches(flags)?.recoveries(),
            Some(("resume", flags)) => {
                recoveries = RecoverFlag::from_arg_matches(flags)?.recoveries();
                if let Some(id) = AbandonFlag::from_arg_matches(flags)?.abandon {
                    call = Box::new(Abandon { id });
                }
            }
            _ => {}
        }
        Ok(Some(Self::Call { call, recoveries }))
    }

    pub(crate) async fn run(self, invocation: &Invocation) -> Result<(), Failure> {
        match self {
            Self::Call { call, recoveries } => {
                run(&*call, &connect_for(&*call, invocation).await?, recoveries, invocation).await
            }
            Self::CreditWithAccounts(call) => {
                run(&*call, &invocation.connect(Records::Kept)?, Vec::new(), invocation).await
            }
            Self::Follow(logs) => follow(&logs, invocation).await,
            Self::ShowSecret(arguments) => show_secret::run(arguments, invocation).await,
            Self::BackupKey(arguments) => backup_key::run(arguments, invocation).await,
        }
    }
}

impl RecoverFlag {
    fn recoveries(self) -> Vec<Recovery> {
        let recovery = |choice| match choice {
            RecoveryChoice::RetrySetDomain => Recovery::RetrySetDomain,
            RecoveryChoice::SalvageWithoutDomain => Recovery::SalvageWithoutDomain,
            RecoveryChoice::CancelLease => Recovery::CancelLease,
            RecoveryChoice::CloseLease => Recovery::CloseLease,
        };
        self.recover.into_iter().map(recovery).collect()
    }
}

async fn connect_for(call: &dyn Call, invocation: &Invocation) -> Result<Purser, Failure> {
    match call.declaration().journal {
        JournalUse::Unused => invocation.connect(Records::Unused),
        JournalUse::Kept => invocation.connect(Records::Kept),
        JournalUse::KeptDespiteDamage => journal::connect_despite_damage(Identity::Chosen, invocation).await,
    }
}

async fn run(
    call: &dyn Call,
    purser: &Purser,
    recoveries: Vec<Recovery>,
    invocation: &Invocation,
) -> Result<(), Failure> {
    let funding = call.funding(&purser.network().denoms)?;
    let terminal = Terminal::new(purser, &invocation.globals).funding(funding).recovering(recoveries);
    let Answer { document, screen, links, trouble } = terminal.run(call.answer(&terminal.context())).await??;
    if !invocation.globals.json {
        output::unless_closed(output::show(&screen))?;
    } else {
        output::show_remarks(&screen);
        if trouble.is_none() {
            return output::json(&document);
        }
    }
    if let Some(trouble) = trouble {
        return Err(trouble.into());
    }
    if call.declaration() == Open::DECLARATION {
        links.iter().try_for_each(|link| browse(link))?;
    }
    Ok(())
}

/// A script that reads the address gets no browser, unless `BROWSER` asks for one.
fn browse(address: &str) -> Result<(), Failure> {
    let launchers = match variables::text("BROWSER")? {
        Some(browser) => vec![open::with_command(address, browser)],
        None if io::stdout().is_terminal() => open::commands(address),
        None => return Ok(()),
    };
    for mut launcher in launchers {
        SECRET_VARIABLES.iter().for_each(|name| _ = launcher.env_remove(name));
        let nothing = std::process::Stdio::null;
        // The launcher may be the browser itself, which runs until it is closed, so it is not waited for.
        if launcher.stdin(nothing()).stdout(nothing()).stderr(nothing()).spawn().is_ok() {
            return Ok(());
        }
    }
    output::warn("no browser could be started; open that address yourself, or set BROWSER");
    Ok(())
}

async fn follow(logs: &Logs, invocation: &Invocation) -> Result<(), Failure> {
    let purser = invocation.connect(Records::Kept)?;
    let terminal = Terminal::new(&purser, &invocation.globals);
    let mut written = Ok(());
    let print = |event: &LogEvent, screen: Screen| {
        written = match invocation.globals.json {
            true => writeln!(io::stdout(), "{}", serde_json::json!(event)),
            false => output::show(&screen),
        };
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    output::show_remarks(&terminal.run(logs.follow(&terminal.context(), print)).await??);
    output::unless_closed(written)
}
