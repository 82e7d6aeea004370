//! `purser approve`: answering a plan that an MCP client without forms has left waiting.

use jiff::Timestamp;
use purser_core::Network;
use purser_mcp::{AskingAboutUnfinishedWork, Claim, PlanId, WaitingPlan, WaitingPlans};
use purser_operations::{
    Answer, Call, Ending, Folder,
    text::{Screen, Tone},
};
use purser_sandbox::CHAIN_ID_PREFIX;
use serde_json::json;

use crate::{
    Globals,
    failure::Failure,
    invocation::Invocation,
    mcp::private_paths,
    output,
    terminal::{Terminal, ask},
    variables,
    wiring::{self, NetworkName, PASSWORD_VARIABLE, Records},
};

#[derive(clap::Args)]
#[command(
    after_help = "The answer and the keyfile's password are read only from a terminal. --yes, --accept-risk and \
    MANIFEST_KEY_PASSWORD have no effect."
)]
pub(crate) struct Arguments {
    /// The plan's id, which the agent was given [default: the one that waits]
    id: Option<PlanId>,
}

pub(crate) async fn run(Arguments { id }: Arguments, invocation: &Invocation) -> Result<(), Failure> {
    if !ask::has_terminal() {
        return Err(Failure::failed("OPERATION_CANCELLED", "a plan is answered only by a person, in a terminal")
            .ending(Ending::NotApproved)
            .hint("run `purser approve` in a terminal of your own, or answer in the console; no flag approves it"));
    }
    variables::ignore(PASSWORD_VARIABLE);
    let plans = WaitingPlans::in_data_folder(&invocation.home.data);
    let id = match id {
        Some(id) => Some(id),
        None => choose(&plans).await?,
    };
    let Some(id) = id else {
        return invocation.print(&json!(null), || "No plan is waiting.".to_owned());
    };
    let outcome = answer(plans.claim(id).await?, invocation).await.and_then(|answer| print(answer, invocation));
    if let Ok(listing) = plans.list()
        && listing.plans.iter().any(|plan| plan.id != id && !plan.is_open)
    {
        output::say("Another plan is waiting too: run `purser approve` again.");
    }
    outcome
}

fn print(Answer { document, screen, trouble, .. }: Answer, invocation: &Invocation) -> Result<(), Failure> {
    if !invocation.globals.json {
        output::unless_closed(output::show(&screen))?;
    }
    match trouble {
        Some(trouble) => Err(trouble.into()),
        None => invocation.print(&document, String::new),
    }
}

/// The only plan, or the one that the person picks. `None` if none waits.
async fn choose(plans: &WaitingPlans) -> Result<Option<PlanId>, Failure> {
    let listing = plans.list()?;
    for failure in &listing.unreadable {
        output::warn(format!("{}; {}", failure.message(), failure.hints().join("; ")));
    }
    let waiting = listing.plans;
    if waiting.len() <= 1 {
        return Ok(waiting.first().map(|plan| plan.id));
    }
    output::say(format!("{} plans are waiting:", waiting.len()));
    for (plan, number) in waiting.iter().zip(1..) {
        let WaitingPlan { id, title, client, folder, .. } = plan;
        output::say(format!("  {number}. {title} ({id}), from {client} in {folder}; {}", time_left(plan)));
    }
    while let Some(answer) = ask::line("Which one? (Enter leaves them): ").await.filter(|answer| !answer.is_empty()) {
        match waiting
            .iter()
            .zip(1..)
            .find(|(plan, number)| answer == number.to_string() || answer == plan.id.to_string())
        {
            Some((plan, _)) => return Ok(Some(plan.id)),
            None => output::say(format!("Answer with a number from 1 to {}.", waiting.len())),
        }
    }
    Err(still_waiting())
}

fn time_left(plan: &WaitingPlan) -> String {
    match plan.expires_at.duration_since(Timestamp::now()).as_mins() {
        _ if plan.is_open => "open elsewhere".to_owned(),
        ..1 => "under a minute left".to_owned(),
        minutes => format!("{minutes} min left"),
    }
}

async fn answer(mut claim: Claim, invocation: &Invocation) -> Result<Answer, Failure> {
    let plan = claim.plan();
    let mut heading = Screen::default();
    heading.labelled(Tone::Heading, "", format!("A model proposes: {}", plan.title));
    heading.say(format!("It comes from {}, in {}.", plan.client, plan.folder));
    output::show_remarks(&heading);

    let network = invocation.globals.network.or(network_of(&plan.chain_id)?);
    let account = invocation.globals.account.clone().or(plan.account);
    let globals = Globals { network, account, yes: false, accept_risk: Vec::new(), ..invocation.globals.clone() };
    let purser = wiring::connect(&invocation.home, &globals, Records::Kept)?;
    let call = claim.open(&purser, wiring::keyfile_in_use(&invocation.home, &globals).as_ref()).await?;
    output::say("");

    let folder = Folder::confined(claim.folder(), &private_paths(&invocation.home));
    let terminal = Terminal::new(&purser, &globals).for_a_models_call(folder);
    let host = claim.watching(&terminal);
    let dialect = claim.dialect();
    let mut context = terminal.context().asking_before_resuming();
    context.host = &host;
    context.dialect = &dialect;
    let outcome = terminal.run(AskingAboutUnfinishedWork(&*call).answer(&context)).await?;
    let waits_again = claim.conclude(&outcome, terminal.is_stopped()).unwrap_or_else(|failure| {
        output::warn(format!("the agent will not learn the outcome: {}", failure.message()));
        false
    });
    match outcome {
        Ok(answer) => Ok(answer),
        Err(_) if waits_again && terminal.is_stopped() => Err(still_waiting()),
        // The failure's hints name the model's tools, and the person needs commands.
        Err(failure) => terminal.explained(Err(failure.error().clone())).await,
    }
}

fn still_waiting() -> Failure {
    Failure::failed("OPERATION_CANCELLED", "stopped with no answer; nothing was sent")
        .ending(Ending::NotApproved)
        .hint("run `purser approve` again before the plan expires")
}

/// An MCP client's entry often names a network that the person's shell does not. A node's address is never taken from a plan.
fn network_of(chain_id: &str) -> Result<Option<NetworkName>, Failure> {
    Ok(match chain_id {
        _ if chain_id == Network::mainnet().chain_id => Some(NetworkName::Mainnet),
        _ if chain_id == Network::testnet().chain_id => Some(NetworkName::Testnet),
        _ if chain_id.starts_with(CHAIN_ID_PREFIX) && !wiring::points_at_sandbox()? => Some(NetworkName::Sandbox),
        _ => None,
    })
}
