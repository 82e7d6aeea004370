//! Reading environment variables. A blank one is an unset one, and no message repeats a value.

use std::{
    collections::HashMap,
    env,
    fmt::Display,
    path::{Path, PathBuf},
    str::FromStr,
    sync::OnceLock,
};

use secrecy::{ExposeSecret, SecretString};

use crate::failure::Failure;

static FALLBACK: OnceLock<HashMap<String, SecretString>> = OnceLock::new();
static IGNORED: OnceLock<&'static str> = OnceLock::new();

/// Has one variable count as unset from now on.
pub(crate) fn ignore(name: &'static str) {
    IGNORED.get_or_init(|| name);
}

/// Gives values for variables that the environment lacks. They never enter it.
pub(crate) fn fall_back_on(values: HashMap<String, SecretString>) {
    FALLBACK.get_or_init(|| values);
}

pub(crate) fn text(name: &str) -> Result<Option<String>, Failure> {
    Ok(exact(name)?.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty()))
}

/// Spaces count in a password, so this does not trim.
pub(crate) fn secret(name: &str) -> Result<Option<SecretString>, Failure> {
    Ok(exact(name)?.filter(|value| !value.is_empty()).map(Into::into))
}

pub(crate) fn exact(name: &str) -> Result<Option<String>, Failure> {
    if IGNORED.get() == Some(&name) {
        return Ok(None);
    }
    let value = env::var_os(name).map(|value| value.into_string()).transpose();
    let fallback = || Some(FALLBACK.get()?.get(name)?.expose_secret().to_owned());
    Ok(value.map_err(|_| invalid(name, "UTF-8 text"))?.or_else(fallback))
}

pub(crate) fn parsed<T: FromStr>(name: &str, expected: &str) -> Result<Option<T>, Failure> {
    text(name)?.map(|value| value.parse().map_err(|_| invalid(name, expected))).transpose()
}

pub(crate) fn switch(name: &str) -> Result<Option<bool>, Failure> {
    match text(name)?.map(|value| value.to_ascii_lowercase()).as_deref() {
        None => Ok(None),
        Some("1" | "true" | "yes" | "on") => Ok(Some(true)),
        Some("0" | "false" | "no" | "off") => Ok(Some(false)),
        Some(_) => Err(invalid(name, "one of 1, true, yes, on, 0, false, no, off")),
    }
}

pub(crate) fn path(name: &str) -> Result<Option<PathBuf>, Failure> {
    match env::var_os(name) {
        // Unlike other settings, a path need not be UTF-8.
        Some(path) if path.to_str().is_none() => expand(name, path).map(Some),
        _ => text(name)?.map(|path| expand(name, path)).transpose(),
    }
}

/// The path that `setting` gives, in which a leading `~` is the home folder.
///
/// No shell reads an MCP client's configuration, a `.env`, a unit file or `config.toml`. Whatever else was written
/// there for a shell to expand would become a folder's name, with a new journal and no limits in it, so it is refused.
pub(crate) fn expand(setting: &str, path: impl AsRef<Path>) -> Result<PathBuf, Failure> {
    let path = path.as_ref();
    if let Ok(rest) = path.strip_prefix("~") {
        let homeless =
            || Failure::bad_input("this user has no home folder for `~`").hint("set HOME, or give a whole path");
        return Ok(env::home_dir().ok_or_else(homeless)?.join(rest));
    }
    match path.to_string_lossy().chars().next() {
        Some(first @ ('~' | '$' | '%' | '"' | '\'')) => {
            Err(Failure::bad_input(format!("{setting} starts with `{first}`, which only a shell would understand"))
                .hint(
                    "give a whole path, or one that starts with `~/`; for a folder that is named so, start with `./`",
                ))
        }
        _ => Ok(path.to_owned()),
    }
}

pub(crate) fn invalid(name: &str, expected: impl Display) -> Failure {
    Failure::bad_input(format!("{name} must be {expected}")).hint("correct the variable, or unset it")
}
