//! Where `config.toml` and the data live.

use std::{collections::BTreeMap, env, fs, io, path::PathBuf};

use etcetera::{BaseStrategy, choose_base_strategy};
use purser_protocol::text::{clean, nearest};
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::{failure::Failure, output};

pub(crate) struct Home {
    pub(crate) config_file: PathBuf,
    pub(crate) data: PathBuf,
}

impl Home {
    pub(crate) fn locate() -> Result<Self, Failure> {
        if let Some(home) = env::var_os("PURSER_HOME").filter(|home| !home.is_empty()) {
            let data =
                std::path::absolute(home).map_err(|error| Failure::bad_input(format!("PURSER_HOME: {error}")))?;
            return Ok(Self { config_file: data.join("config.toml"), data });
        }
        let base = choose_base_strategy().map_err(|_| {
            Failure::bad_input("this user has no home folder").hint("set PURSER_HOME to a folder for purser's data")
        })?;
        Ok(Self { config_file: base.config_dir().join("purser/config.toml"), data: base.data_dir().join("purser") })
    }

    /// Reads the `keys` of `config.toml`, which `T` describes. An absent file is an empty one.
    ///
    /// Other keys belong to other commands. One that nearly spells one of these is refused, or its setting would be lost.
    pub(crate) fn config<T: DeserializeOwned>(&self, keys: &[&str]) -> Result<T, Failure> {
        let path = self.config_file.display();
        let text = match fs::read_to_string(&self.config_file) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            Err(error) => return Err(Failure::bad_input(format!("cannot read {path}: {error}"))),
        };
        // The parser's own report quotes the line, which may hold a secret.
        let invalid = |error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            Failure::bad_input(format!("{path}:{}: {}", before.matches('\n').count() + 1, error.message()))
        };
        for key in toml::from_str::<BTreeMap<String, IgnoredAny>>(&text).map_err(invalid)?.keys() {
            if let Some(meant) = nearest(key, keys.iter().copied()).filter(|meant| meant != key) {
                let message = format!("{}: `{}` is not a setting", output::path(&self.config_file), clean(key));
                return Err(Failure::bad_input(message).hint(format!("did you mean `{meant}`?")));
            }
        }
        toml::from_str(&text).map_err(invalid)
    }
}
