//! What people read: screens, and the words for plans, questions and progress.

mod accounts;
mod money;
mod plan;
mod progress;
mod screen;
mod table;

pub use accounts::accounts_screen;
pub(crate) use money::credit_lasts;
pub use money::{credit_line, monthly, size_choice};
pub use plan::{plan_screen, plan_summary, plan_warnings, question_screen, verb_of};
pub use progress::{Step, describe_progress};
use purser_core::Network;
use purser_protocol::AccountName;
pub use screen::{Line, Screen, Stream, Tone};
use serde::Serialize;
pub(crate) use table::Table;

use crate::Dialect;

/// What text is made for.
#[derive(Clone, Copy)]
pub struct View<'a> {
    /// The network, which names the tokens.
    pub network: &'a Network,
    /// The account that is acted as, which cannot buy credit.
    pub account: Option<&'a AccountName>,
    /// How to name a command or an argument.
    pub dialect: &'a dyn Dialect,
    /// How much to say.
    pub detail: Detail,
}

/// How much text says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// What changes, and what the reader can act on.
    Brief,
    /// That, and every file and variable that was read, for a reader who did not choose them.
    BriefWithSources,
    /// Ids, hashes and notes as well.
    Verbose,
}

/// A table's cell for something that may be absent.
pub(crate) fn or_dash(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).filter(|text| !text.is_empty()).unwrap_or_else(|| "-".to_owned())
}

/// A variant by the name that it has in JSON, such as `create lease`.
pub(crate) fn variant_name(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().replace(['_', '-'], " ")
}

/// As in `2027-04-05 14:05`, in UTC.
pub(crate) fn minute(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M").to_string()
}
