//! Where `config.toml` and the data live.

use std::{env, fs, io, path::PathBuf};

use etcetera::{BaseStrategy, choose_base_strategy};
use serde::de::DeserializeOwned;

use crate::failure::Failure;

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

    /// Reads the part of `config.toml` that `T` describes. An absent file is an empty one.
    pub(crate) fn config<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let path = self.config_file.display();
        let text = match fs::read_to_string(&self.config_file) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            Err(error) => return Err(Failure::bad_input(format!("cannot read {path}: {error}"))),
        };
        // The parser's own report quotes the line, which may hold a secret.
        toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            Failure::bad_input(format!("{path}:{}: {}", before.matches('\n').count() + 1, error.message()))
        })
    }
}
