//! What to do next, in the words of the host in hand.

use indexmap::IndexSet;
use purser_core::{Advice, ErrorKind, Rescue};
use purser_protocol::LeaseUuid;

use crate::{
    Argument, Chore, Context, Failure, Operation, Suggestion,
    names::Names,
    operations::{
        Catalog, ClearDomain, Doctor, Down, FundCredit, History, List, Logs, Restart, Restore, Resume, SetDomain, Up,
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
        // For these, the flow's own sentence names the same steps in general words.
        let is_said_again =
            error.is_journal_damaged() || (*error.kind() == ErrorKind::Unconfirmed && error.lease().is_some());
        let failure = if is_said_again { failure.without_hints() } else { failure };
        self.steps(&error.advice()).into_iter().fold(failure, Failure::hint)
    }

    /// The exact command for a rescue, and what it does.
    pub fn rescue(&self, rescue: Rescue, lease_uuid: LeaseUuid) -> Option<String> {
        let advice = match rescue {
            Rescue::Restore => Advice::Restore { lease_uuid },
            _ => Advice::Restart { lease_uuid },
        };
        describe(&advice, self.view(), &self.names)
    }

    /// A clause for each step that has a command or an argument in this host.
    pub fn steps(&self, advice: &[Advice]) -> Vec<String> {
        let steps = advice.iter().filter_map(|step| describe(step, self.view(), &self.names));
        steps.collect::<IndexSet<_>>().into_iter().collect()
    }
}

/// A text, and after it a sentence for each step that has a command or an argument in this host.
pub(crate) fn with_steps(text: &str, advice: &[Advice], view: View<'_>) -> String {
    let steps = advice.iter().filter_map(|step| describe(step, view, &Names::default()));
    steps.fold(text.to_owned(), |text, step| format!("{text}\n{step}"))
}

fn describe(advice: &Advice, view: View<'_>, names: &Names) -> Option<String> {
    let dialect = view.dialect;
    let command = |suggestion: Suggestion| dialect.command(&suggestion);
    let argument = |name| dialect.argument(&Argument::named(name));
    let app = |lease: &LeaseUuid| names.name_or_it(*lease);
    Some(match advice {
        Advice::Resume => format!("run {} to finish it", command(Suggestion::of::<Resume>())),
        Advice::FundWith { amounts } => {
            let amount = |coin| view.network.denoms.format(coin).replace(' ', "");
            let flags = amounts.iter().map(|coin| dialect.argument(&Argument::set("fund", amount(coin))));
            format!("{} buys that credit with the lease", flags.collect::<Vec<_>>().join(" with "))
        }
        Advice::BuyCredit => {
            format!("{} buys credit", command(Suggestion::of::<FundCredit>().value("amount", "AMOUNT")))
        }
        Advice::ChooseSize => {
            format!("{} lists the sizes, and {} picks one", command(Suggestion::of::<Catalog>()), argument("size"))
        }
        Advice::ChooseSku => format!("{} takes one of those ids too", argument("size")),
        Advice::NameApp => format!("{} names the app", argument("name")),
        Advice::NameService { .. } => format!("{} names the service", argument("service")),
        Advice::NameFile => {
            format!("{} leaves the override out", dialect.argument(&Argument::set("file", "compose.yaml")))
        }
        Advice::Pull => format!("{} follows the tag", command(Suggestion::of::<Up>().with(Argument::named("pull")))),
        Advice::Deploy => format!("{} deploys it", command(Suggestion::of::<Up>())),
        Advice::ListApps => format!("{} lists the apps", command(Suggestion::of::<List>())),
        Advice::SeeHistory => format!("{} lists the operations", command(Suggestion::of::<History>())),
        Advice::SeeLogs { lease_uuid, service } => {
            let service = service.iter().map(|service| Argument::set("service", service));
            format!("{} shows the logs", command(service.fold(names.suggest::<Logs>(*lease_uuid), Suggestion::with)))
        }
        Advice::SeeDoctor { lease_uuid } => {
            format!("{} says how {} stands", on::<Doctor>(lease_uuid, view, names), app(lease_uuid))
        }
        Advice::Restart { lease_uuid } => {
            format!("{} starts {} again", on::<Restart>(lease_uuid, view, names), app(lease_uuid))
        }
        Advice::Restore { lease_uuid } => {
            format!(
                "{} brings {} back, if its data is retained",
                on::<Restore>(lease_uuid, view, names),
                app(lease_uuid)
            )
        }
        Advice::Close { lease_uuid } => format!("{} ends {}", on::<Down>(lease_uuid, view, names), app(lease_uuid)),
        Advice::SetDomain { lease_uuid, domain } => {
            format!("{} sets the domain", command(names.suggest::<SetDomain>(*lease_uuid).value("fqdn", domain)))
        }
        Advice::ClearDomain { lease_uuid } => format!("{} releases it", on::<ClearDomain>(lease_uuid, view, names)),
        _ => return dialect.chore(&chore(advice, view)?),
    })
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
