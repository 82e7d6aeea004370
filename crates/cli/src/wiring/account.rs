//! Which account a command acts as, if any.

use purser_core::Purser;
use purser_protocol::{AccountKey, AccountName};

use crate::{Globals, failure::Failure, variables};

pub(super) const KEY_VARIABLE: &str = "PURSER_ACCOUNT_KEY";
const NAME_VARIABLE: &str = "PURSER_ACCOUNT";

pub(crate) enum ChosenAccount {
    /// The wallet derives its key.
    Named(AccountName),
    Key(Box<AccountKey>),
}

impl ChosenAccount {
    pub(crate) fn read(globals: &Globals) -> Result<Option<Self>, Failure> {
        let name = match &globals.account {
            Some(name) => Some(name.clone()),
            // As with a blank key, the command would otherwise act on the wallet's own apps.
            None if variables::exact(NAME_VARIABLE)?.is_some_and(|name| name.trim().is_empty()) => {
                let failure = Failure::bad_input(format!("{NAME_VARIABLE} is empty"));
                return Err(failure.hint("set it to an account's name, or unset it to act as the wallet"));
            }
            None => variables::parsed(NAME_VARIABLE, "an account's name, such as staging")?,
        };
        match (key()?, name) {
            (Some(key), Some(name)) if key.sponsor().name != name => {
                let message = format!("{KEY_VARIABLE} is the key of the account {}, not of {name}", key.sponsor().name);
                Err(Failure::bad_input(message)
                    .hint(format!("unset {KEY_VARIABLE} to act as {name} through the wallet")))
            }
            (Some(key), _) => Ok(Some(Self::Key(Box::new(key)))),
            (None, name) => Ok(name.map(Self::Named)),
        }
    }

    pub(crate) fn name(&self) -> &AccountName {
        match self {
            Self::Named(name) => name,
            Self::Key(key) => &key.sponsor().name,
        }
    }

    pub(super) fn apply_to(self, purser: Purser) -> Purser {
        match self {
            Self::Named(name) => purser.acting_as(name),
            Self::Key(key) => purser.with_account_key(&key),
        }
    }
}

/// A blank key is refused, unlike other variables. It comes from a script that meant to set one, and the command would
/// otherwise act on the wallet's own apps, or succeed on the sandbox.
pub(super) fn key() -> Result<Option<AccountKey>, Failure> {
    let Some(text) = variables::exact(KEY_VARIABLE)? else { return Ok(None) };
    let fault = |fault: String| {
        Failure::bad_input(format!("{KEY_VARIABLE}{fault}"))
            .hint("set it to what `purser account key NAME` prints, or unset it")
    };
    if text.trim().is_empty() {
        return Err(fault(" is empty".to_owned()));
    }
    AccountKey::parse(&text.into()).map(Some).map_err(|error| fault(format!(": {error}")))
}
