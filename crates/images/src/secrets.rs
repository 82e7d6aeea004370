//! The values that must not reach an image, a terminal or a command line.

use purser_protocol::text::{REDACTED, clean};

/// A shorter value turns up by chance in any large image.
const MIN_BYTES: usize = 8;
/// A value of only letters or only digits that is shorter than this is likely a word, such as `postgres`.
const MIN_BYTES_OF_ONE_CLASS: usize = 20;
const SECRET_WORDS: [&str; 10] =
    ["PASS", "PWD", "KEY", "APIKEY", "SALT", "CREDENTIALS", "MNEMONIC", "PASSPHRASE", "PEPPER", "PAT"];
const SECRET_ENDINGS: [&str; 4] = ["PASSWORD", "PASSWD", "SECRET", "TOKEN"];
/// A variable whose name ends so says where a secret is, or how it is used.
const HARMLESS_LAST_WORDS: &str = "FILE PATH DIR URL URI ENDPOINT HOST ID NAME TYPE HEADER PREFIX ALGORITHM METHOD";

/// An app's secret values, each with the name of what holds it. It has no `Debug` form.
#[derive(Clone, Default)]
pub struct Secrets(Vec<Secret>);

#[derive(Clone)]
pub(crate) struct Secret {
    /// Such as ``the value of `API_KEY` ``.
    pub(crate) description: String,
    pub(crate) value: String,
}

impl Secrets {
    /// Adds a variable's value if its name says that it is secret, or the password in it if it is a URL.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        if let Some(password) = password_in_url(value) {
            self.add(format!("the password in `{}`", clean(name)), password);
        } else if is_secret_name(name) {
            self.add(format!("the value of `{}`", clean(name)), value);
        }
    }

    /// Adds a value that is secret whatever its name. One too ordinary to be told from other text is left out.
    pub fn add(&mut self, description: String, value: &str) {
        let value = value.trim();
        if is_distinctive(value) && self.0.iter().all(|known| known.value != value) {
            self.0.push(Secret { description, value: value.to_owned() });
            // A value that holds another must be hidden first, or its remainder would be shown.
            self.0.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
        }
    }

    pub(crate) fn all(&self) -> &[Secret] {
        &self.0
    }

    /// One line of an engine's output, without these values or any long line of one.
    pub(crate) fn redact(&self, line: &str) -> String {
        let parts = self.0.iter().flat_map(|secret| secret.value.lines()).filter(|part| part.len() >= MIN_BYTES);
        parts.fold(line.to_owned(), |line, part| line.replace(part, REDACTED))
    }
}

/// Whether a variable may hold a secret, however short.
pub(crate) fn may_be_secret(name: &str, value: &str) -> bool {
    is_secret_name(name) || password_in_url(value).is_some()
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let is_secret_word =
        |word: &&str| SECRET_WORDS.contains(word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
    let is_meant_to_be_public = words.iter().any(|word| matches!(*word, "PUBLIC" | "PUBLISHABLE"));
    let is_about_a_secret = HARMLESS_LAST_WORDS.split(' ').any(|word| words.last() == Some(&word));
    words.iter().any(is_secret_word) && !is_meant_to_be_public && !is_about_a_secret
}

fn password_in_url(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

fn is_distinctive(value: &str) -> bool {
    let is_one_class =
        value.bytes().all(|byte| byte.is_ascii_alphabetic()) || value.bytes().all(|byte| byte.is_ascii_digit());
    let is_part_of_a_table = "0123456789abcdefghijklmnopqrstuvwxyz".contains(&value.to_ascii_lowercase());
    value.len() >= if is_one_class { MIN_BYTES_OF_ONE_CLASS } else { MIN_BYTES } && !is_part_of_a_table
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret_of(name: &str, value: &str) -> Option<String> {
        let mut secrets = Secrets::default();
        secrets.add_variable(name, value);
        secrets.0.pop().map(|secret| secret.value)
    }

    #[test]
    fn a_secret_is_known_by_its_name_or_its_place_in_a_url() {
        for name in ["POSTGRES_PASSWORD", "PGPASSWORD", "SECRET_KEY", "stripe.key", "NPM_TOKEN", "SECRET_KEY_BASE"] {
            assert_eq!(secret_of(name, "made-up-value").as_deref(), Some("made-up-value"), "{name}");
        }
        for name in ["TITLE", "KEYBOARD", "PASSWORD_FILE", "NEXT_PUBLIC_KEY", "TOKEN_URL", "AWS_ACCESS_KEY_ID"] {
            assert_eq!(secret_of(name, "made-up-value"), None, "{name}");
        }
        assert_eq!(secret_of("DATABASE_URL", "postgres://app:p@ss-word@db/app").as_deref(), Some("p@ss-word"));
        assert_eq!(secret_of("DATABASE_URL", "postgres://db:5432/app@home"), None);
    }

    #[test]
    fn a_value_that_any_image_may_hold_is_not_looked_for() {
        for value in ["postgres", "password", "12345678", "0123456789abcdef", "a-b", ""] {
            assert_eq!(secret_of("PASSWORD", value), None, "{value}");
        }
    }

    #[test]
    fn output_loses_each_value_and_each_line_of_one() {
        let mut secrets = Secrets::default();
        secrets.add_variable("TOKEN", "made-up-1");
        secrets.add_variable("KEY", "made-up-1-longer\nsecond-line");
        assert_eq!(secrets.redact("made-up-1-longer, second-line, made-up-1"), "[REDACTED], [REDACTED], [REDACTED]");
    }
}
