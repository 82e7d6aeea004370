//! Checking any implementation of the contract from outside.

mod checks;
mod client;
mod turns;

use std::time::Duration;

use secrecy::SecretString;
use serde::Serialize;

pub(crate) use self::client::Client;

/// Runs four short turns on the service at `url`, and reports each rule of the contract.
///
/// With a real agent, the turns use its model. Any permission that the agent asks for is denied.
pub async fn check(url: &str, options: Options) -> Result<Report, InvalidUrl> {
    let client = Client::new(url, options.token.clone(), options.timeout).ok_or(InvalidUrl(()))?;
    let mut run = Run { client, options, checks: Vec::new(), sessions: Vec::new() };
    run.everything().await;
    run.checks.sort_by_key(|check| ROUTES.iter().position(|route| *route == check.route));
    Ok(Report { passed: run.checks.iter().all(|check| check.verdict != Verdict::Failed), checks: run.checks })
}

/// How to exercise a service. The default prompts suit a model.
#[non_exhaustive]
pub struct Options {
    /// The kind of agent. The default is the first listed that is not logged out.
    pub agent: Option<String>,
    /// A prompt that gets a short reply.
    pub prompt: String,
    /// A prompt that keeps the agent busy for some seconds.
    pub slow_prompt: String,
    /// A prompt that makes the agent ask a question, or for permission.
    pub asking_prompt: String,
    /// Sent as a bearer token.
    pub token: Option<SecretString>,
    /// The longest wait for a response, or for a turn.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            agent: None,
            prompt: "Reply with the single word: ready".to_owned(),
            slow_prompt: "Count from 1 to 500, one number on each line.".to_owned(),
            asking_prompt: "Run the shell command `touch conformance.txt`. If that is refused, stop.".to_owned(),
            token: None,
            timeout: Duration::from_secs(120),
        }
    }
}

/// The address was not a plain HTTP one.
#[derive(Debug, thiserror::Error)]
#[error("the address must look like http://127.0.0.1:8790")]
pub struct InvalidUrl(());

/// What [`check`] found.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// No rule failed. Some may have been skipped.
    pub passed: bool,
    /// Grouped by route.
    pub checks: Vec<Check>,
}

/// One rule of the contract.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// Such as `POST /execute`.
    pub route: &'static str,
    /// What the route must do.
    pub rule: &'static str,
    /// Whether it did.
    pub verdict: Verdict,
    /// Why the rule failed or was skipped. It has no control characters.
    pub detail: Option<String>,
}

/// How a rule fared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// The service kept it.
    Passed,
    /// The service broke it.
    Failed,
    /// It could not be tried.
    Skipped,
}

const CAPABILITIES: &str = "GET /capabilities";
const EXECUTE: &str = "POST /execute";
const STREAM: &str = "GET /sessions/:id/stream";
const RESPOND: &str = "POST /sessions/:id/respond";
const SESSION: &str = "GET /sessions/:id";
const INTERRUPT: &str = "POST /sessions/:id/interrupt";
const ROUTES: [&str; 6] = [CAPABILITIES, EXECUTE, STREAM, RESPOND, SESSION, INTERRUPT];

const MAX_DETAIL_CHARACTERS: usize = 400;

struct Run {
    client: Client,
    options: Options,
    checks: Vec<Check>,
    /// Those to clean up.
    sessions: Vec<String>,
}

#[derive(Clone)]
pub(crate) enum NotPassed {
    Failed(String),
    Skipped(String),
}

type Finding<T = ()> = Result<T, NotPassed>;

impl Run {
    /// What comes back is for the rules that build on this one, and which are skipped if it failed.
    fn rule<T>(&mut self, route: &'static str, rule: &'static str, finding: Finding<T>) -> Finding<T> {
        let (verdict, detail) = match &finding {
            Ok(_) => (Verdict::Passed, None),
            Err(NotPassed::Failed(detail)) => (Verdict::Failed, Some(detail)),
            Err(NotPassed::Skipped(detail)) => (Verdict::Skipped, Some(detail)),
        };
        let printable = |letter: char| if letter.is_control() { ' ' } else { letter };
        let detail = detail.map(|detail| detail.chars().take(MAX_DETAIL_CHARACTERS).map(printable).collect());
        self.checks.push(Check { route, rule, verdict, detail });
        finding.map_err(|miss| match miss {
            NotPassed::Failed(_) => NotPassed::Skipped(format!("it needs: {route} {rule}")),
            skipped => skipped,
        })
    }
}

fn given<T>(finding: &Finding<T>) -> Finding<&T> {
    finding.as_ref().map_err(NotPassed::clone)
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Finding {
    if holds { Ok(()) } else { Err(NotPassed::Failed(otherwise())) }
}
