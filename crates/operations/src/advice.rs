//! What to do next, in the words of the host in hand.

use indexmap::IndexSet;
use purser_core::{AccountNeed, Advice, Rescue};
use purser_protocol::LeaseUuid;

use crate::{
    Argument, Chore, Context, Failure, Operation, Suggestion,
    names::Names,
    operations::{
        Catalog, ClearDomain, Doctor, Down, FundCredit, History, List, ListBackups, Logs, MoveApp, Restart, Restore,
        Resume, SetDomain, Up,
    },
    text::View,
};

impl Context<'_> {
    /// Adds what to type next.
    pub async fn explain(&self, failure: impl Into<Failure>) -> Failure {
        let failure = failure.into();
        if let Some(lease) = failure.error().lease() {
            self.recall_name(lease).await;
        }
        self.advise(failure)
    }

    pub(crate) fn advise(&self, failure: Failure) -> Failure {
        let error = failure.error().clone();
        let named = error.advice_in_next_step();
        let mut hints = Vec::new();
        // For a damaged journal, the host's own words say all that the flow's sentence does.
        if let Some(sentence) = error.next_step()
            && !error.is_journal_damaged()
        {
            hints.push(match self.named_steps(named) {
                Some(steps) => format!("{sentence} ({steps})"),
                None => sentence.to_owned(),
            });
        }
        for step in error.advice() {
            let is_said = named.contains(&step) && typed_step(&step, self.view(), &self.names).is_some();
            if !is_said {
                hints.extend(self.further_step(&step));
            }
        }
        hints.extend(failure.hints().iter().filter(|hint| Some(hint.as_str()) != error.next_step()).cloned());
        hints.into_iter().fold(failure.without_hints(), Failure::hint)
    }

    /// The exact command for a rescue, and what it does.
    pub fn rescue(&self, rescue: Rescue, lease_uuid: LeaseUuid) -> Option<String> {
        self.further_step(&match rescue {
            Rescue::Restore => Advice::Restore { lease_uuid },
            _ => Advice::Restart { lease_uuid },
        })
    }

    /// What to type for the steps that a sentence has just named.
    pub(crate) fn named_steps(&self, advice: &[Advice]) -> Option<String> {
        what_to_type(advice, self.view(), &self.names)
    }

    /// A step that nothing has named yet: what to type, and what that does.
    pub(crate) fn further_step(&self, advice: &Advice) -> Option<String> {
        match typed_step(advice, self.view(), &self.names) {
            Some((_, clause)) => Some(clause),
            None => self.dialect.chore(&chore(advice, self.view())?),
        }
    }
}

/// A text, and after it what to type for the steps that it names.
pub(crate) fn with_steps(text: &str, advice: &[Advice], view: View<'_>) -> String {
    let typed = what_to_type(advice, view, &Names::default());
    let chores = advice.iter().filter_map(|step| view.dialect.chore(&chore(step, view)?));
    typed.into_iter().chain(chores).fold(text.to_owned(), |text, step| format!("{text} ({step})"))
}

fn what_to_type(advice: &[Advice], view: View<'_>, names: &Names) -> Option<String> {
    let typed: IndexSet<_> = advice.iter().filter_map(|step| Some(typed_step(step, view, names)?.0)).collect();
    (!typed.is_empty()).then(|| format!("use {}", Vec::from_iter(typed).join(", or ")))
}

/// The command or argument that takes a step, alone and in a clause that says what it does.
fn typed_step(advice: &Advice, view: View<'_>, names: &Names) -> Option<(String, String)> {
    let dialect = view.dialect;
    let command = |suggestion: Suggestion| dialect.command(&suggestion);
    let argument = |name| dialect.argument(&Argument::named(name));
    let app = |lease: &LeaseUuid| names.name_or_it(*lease);
    let step = |typed: String, effect: &str| Some((typed.clone(), format!("{typed} {effect}")));
    match advice {
        Advice::Resume => {
            let resume = command(Suggestion::of::<Resume>());
            Some((resume.clone(), format!("run {resume} to finish it")))
        }
        Advice::FundWith { .. } | Advice::BuyCredit if view.account.is_some() => None,
        Advice::FundWith { amounts } => {
            let amount = |coin| view.network.denoms.format(coin).replace(' ', "");
            let flags = amounts.iter().map(|coin| dialect.argument(&Argument::set("fund", amount(coin))));
            step(flags.collect::<Vec<_>>().join(" with "), "buys that credit with the lease")
        }
        Advice::BuyCredit => step(command(Suggestion::of::<FundCredit>().value("amount", "AMOUNT")), "buys credit"),
        Advice::ChooseSize => {
            let catalog = command(Suggestion::of::<Catalog>());
            let size = argument("size");
            Some((
                format!("{size} with a size from {catalog}"),
                format!("{catalog} lists the sizes, and {size} picks one"),
            ))
        }
        Advice::ChooseSku => step(argument("size"), "takes one of those ids too"),
        Advice::NameApp => step(argument("name"), "names the app"),
        Advice::NameService { .. } => step(argument("service"), "names the service"),
        Advice::NameFile => step(dialect.argument(&Argument::set("file", "compose.yaml")), "leaves the override out"),
        Advice::Pull => step(argument("pull"), "follows the tag"),
        // Without its file, `up` would deploy whichever app the folder has.
        Advice::Deploy => {
            step(format!("{} on the app's own file or spec", command(Suggestion::of::<Up>())), "deploys it")
        }
        Advice::ListApps => step(command(Suggestion::of::<List>().with(Argument::named("all"))), "lists the apps"),
        Advice::SeeHistory => step(command(Suggestion::of::<History>()), "lists the operations"),
        Advice::SeeLogs { lease_uuid, service } => {
            let service = service.iter().map(|service| Argument::set("service", service));
            step(command(service.fold(names.suggest::<Logs>(*lease_uuid), Suggestion::with)), "shows the logs")
        }
        Advice::SeeDoctor { lease_uuid } => {
            step(on::<Doctor>(lease_uuid, view, names), &format!("checks {} and says what to do", app(lease_uuid)))
        }
        Advice::Restart { lease_uuid } => {
            step(on::<Restart>(lease_uuid, view, names), &format!("starts {} again", app(lease_uuid)))
        }
        Advice::Restore { lease_uuid } => {
            let effect = format!("brings {} back, if its data is retained", app(lease_uuid));
            step(on::<Restore>(lease_uuid, view, names), &effect)
        }
        Advice::RestoreBackup => step(command(Suggestion::of::<Restore>()), "in the app's folder brings it back"),
        Advice::RestoreSnapshot => {
            let list = command(Suggestion::of::<ListBackups>());
            let restore = command(Suggestion::of::<Restore>().with(Argument::set("from", "SNAPSHOT")));
            Some((
                format!("{list}, then {restore}"),
                format!("{list} lists the snapshots, and {restore} starts the app on one"),
            ))
        }
        Advice::Move { lease_uuid } => {
            step(on::<MoveApp>(lease_uuid, view, names), &format!("moves {} to a new lease", app(lease_uuid)))
        }
        Advice::Close { lease_uuid } => step(on::<Down>(lease_uuid, view, names), &format!("ends {}", app(lease_uuid))),
        Advice::SetDomain { lease_uuid, domain } => {
            step(command(names.suggest::<SetDomain>(*lease_uuid).value("fqdn", domain)), "sets the domain")
        }
        Advice::ClearDomain { lease_uuid } => step(on::<ClearDomain>(lease_uuid, view, names), "releases it"),
        _ => None,
    }
}

fn on<O: Operation>(lease: &LeaseUuid, view: View<'_>, names: &Names) -> String {
    view.dialect.command(&names.suggest::<O>(*lease))
}

/// Nothing for a step that needs no words of a host's, such as trying again.
fn chore(advice: &Advice, view: View<'_>) -> Option<Chore> {
    Some(match advice {
        Advice::Abandon { operation_id } => Chore::Abandon(operation_id.clone()),
        Advice::AcceptRisk { risk } => Chore::AcceptRisk(*risk),
        Advice::FundWallet { .. } if view.network.faucet_url.is_some() => Chore::AskFaucet,
        Advice::FundWith { .. } | Advice::BuyCredit => Chore::FundAccount(view.account?.clone(), AccountNeed::Credit),
        Advice::FundAccount { account, need, .. } => Chore::FundAccount(account.clone(), *need),
        Advice::UseSeparateAccount => Chore::UseSeparateAccount,
        Advice::ListAccounts => Chore::ListAccounts,
        Advice::CreateWallet => Chore::MakeWallet,
        Advice::SkipImageCheck => Chore::SkipImageCheck,
        Advice::SetJournalAside => Chore::SetJournalAside,
        Advice::RaiseLimit { .. } => Chore::ChangeLimits,
        Advice::UseAnotherNode => Chore::ChangeNode,
        Advice::SetGasPrice => Chore::ChangeGasPrice,
        Advice::RaiseGasLimit => Chore::ChangeGasLimit,
        _ => return None,
    })
}
