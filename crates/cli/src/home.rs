//! Where `config.toml` and the data live.

use std::{collections::BTreeMap, io, path::PathBuf};

use etcetera::{BaseStrategy, choose_base_strategy};
use purser_native::read_text;
use purser_protocol::text::{clean, clean_to, nearest};
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::{failure::Failure, output, variables};

const MAX_CONFIG_BYTES: u64 = 1 << 20;

pub(crate) struct Home {
    pub(crate) config_file: PathBuf,
    pub(crate) data: PathBuf,
}

impl Home {
    pub(crate) fn locate() -> Result<Self, Failure> {
        if let Some(home) = variables::path("PURSER_HOME")? {
            let data =
                std::path::absolute(home).map_err(|error| Failure::bad_input(format!("PURSER_HOME: {error}")))?;
            return Ok(Self { config_file: data.join("config.toml"), data });
        }
        let base = choose_base_strategy().map_err(|_| {
            Failure::bad_input("this user has no home folder").hint("set PURSER_HOME to a folder for purser's data")
        })?;
        Ok(Self { config_file: base.config_dir().join("purser/config.toml"), data: base.data_dir().join("purser") })
    }

    pub(crate) fn journal_file(&self) -> PathBuf {
        self.data.join("journal.sqlite3")
    }

    /// Reads the `keys` of `config.toml`, which `T` describes. An absent file is an empty one.
    ///
    /// Other keys belong to other commands. One that nearly spells one of these is refused, or its setting would be lost.
    pub(crate) fn config<T: DeserializeOwned>(&self, keys: &[&str]) -> Result<T, Failure> {
        let path = output::path(&self.config_file);
        let text = match read_text(&self.config_file, MAX_CONFIG_BYTES) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            Err(error) => {
                let failure = Failure::bad_input(format!("cannot read {path}: {error}"));
                return Err(failure.hint("make it a readable file of at most 1 MiB, saved as UTF-8"));
            }
        };
        // The parser's own report quotes the line, which may hold a secret.
        let invalid = |error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            Failure::bad_input(format!(
                "{path}:{}: {}",
                before.matches('\n').count() + 1,
                without_value(error.message())
            ))
        };
        let malformed = |error| {
            invalid(error).hint(
                "write each setting as `key = 'text'` on a line of its own, with straight quotes and plain spaces",
            )
        };
        for key in toml::from_str::<BTreeMap<String, IgnoredAny>>(&text).map_err(malformed)?.keys() {
            if let Some(meant) = nearest(key, keys.iter().copied()).filter(|meant| meant != key) {
                let message = format!("{path}: `{}` is not a setting", clean(key));
                return Err(Failure::bad_input(message).hint(format!("did you mean `{meant}`?")));
            }
        }
        toml::from_str(&text).map_err(invalid)
    }
}

/// Serde quotes a value that does not fit, and an agent's command or variables may hold a key.
fn without_value(message: &str) -> String {
    let is_misfit = ["invalid type: ", "invalid value: ", "unknown variant "].iter().any(|it| message.starts_with(it));
    let wanted = match message.rsplit_once(", expected ").filter(|_| is_misfit) {
        None => return clean_to(message, 400),
        Some((_, "a sequence")) => r#"a list, such as ["program", "argument"]"#,
        Some((_, "a map")) => r#"a table, such as { NAME = "value" }"#,
        Some((_, "a string")) => "text in quotes",
        Some((_, "a nonzero u32" | "a nonzero usize")) => "a whole number above 0, without quotes",
        Some((_, "usize")) => "a whole number, without quotes",
        Some((_, wanted)) => wanted,
    };
    format!("this value must be {wanted}")
}
