//! The values that must not reach an image, a terminal or a command line.

mod escapes;
mod places;

use purser_protocol::text::{REDACTED, clean};

use self::places::names_a_password;
pub(crate) use self::{
    escapes::unescape,
    places::{CONTEXT_BYTES, stands_alone, stands_as_password},
};

/// A shorter value turns up by chance in any large image.
const MIN_BYTES: usize = 8;
/// A value of only letters or only digits that is shorter than this is likely a word, such as `postgres`.
const MIN_BYTES_OF_ONE_CLASS: usize = 20;
/// These turn a feature on or off, as in `MYSQL_ALLOW_EMPTY_PASSWORD=yes`.
const SWITCHES: [&str; 9] = ["true", "false", "yes", "no", "on", "off", "none", "null", "nil"];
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
    pub(crate) rarity: Rarity,
}

/// How likely a value is to be in a text by chance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rarity {
    /// It could be in any text, like `postgres` or `1234`.
    Ordinary,
    /// It could be in a large image, but hardly in one project's files, like `hunter2`.
    Unusual,
    Distinctive,
}

impl Secrets {
    /// Adds a variable's value if its name says that it is secret, or the password in it if it is a URL.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        if let Some(password) = password_in_url(value) {
            let description = format!("the password in `{}`", clean(name));
            self.add(description.clone(), &String::from_utf8_lossy(&unescape(password.as_bytes())));
            self.add(description, password);
        } else if is_secret_name(name) && (names_a_password(name) || Rarity::of(value.trim()) == Rarity::Distinctive) {
            // A short value under a name such as `TOKEN_TTL` or `SORT_KEY` is a setting.
            self.add(format!("the value of `{}`", clean(name)), value);
        }
    }

    /// Adds a value that is secret whatever its name.
    pub fn add(&mut self, description: String, value: &str) {
        let value = value.trim();
        let is_switch = value.len() < 3 || SWITCHES.iter().any(|switch| value.eq_ignore_ascii_case(switch));
        if !is_switch && self.0.iter().all(|known| known.value != value) {
            self.0.push(Secret { description, value: value.to_owned(), rarity: Rarity::of(value) });
            // A value that holds another must be hidden first, or its remainder would be shown.
            self.0.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
        }
    }

    pub(crate) fn all(&self) -> &[Secret] {
        &self.0
    }

    /// One line of an engine's output, without these values or any long line of one.
    pub(crate) fn redact(&self, line: &str) -> String {
        self.0.iter().fold(line.to_owned(), |line, secret| secret.redact(line))
    }
}

impl Secret {
    fn redact(&self, mut line: String) -> String {
        match self.rarity {
            Rarity::Distinctive => {
                let parts = self.value.lines().filter(|part| part.len() >= MIN_BYTES);
                parts.fold(line, |line, part| line.replace(part, REDACTED))
            }
            Rarity::Unusual => line.replace(&self.value, REDACTED),
            // Hiding each `postgres` would tell the reader what the password is.
            Rarity::Ordinary => {
                let whole = line.clone();
                for (at, value) in whole.rmatch_indices(&self.value) {
                    let (before, after) = (&whole[..at], &whole[at + value.len()..]);
                    if stands_as_password(before.as_bytes(), value.as_bytes(), after.as_bytes()) {
                        line.replace_range(at..at + value.len(), REDACTED);
                    }
                }
                line
            }
        }
    }
}

impl Rarity {
    fn of(value: &str) -> Self {
        let all = |is_of_class: fn(&u8) -> bool| value.as_bytes().iter().all(is_of_class);
        let is_one_class = all(u8::is_ascii_alphabetic) || all(u8::is_ascii_digit);
        let is_word = all(u8::is_ascii_uppercase) || value.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
        let unusual_from = match is_one_class {
            true if is_word => 12,
            true => MIN_BYTES,
            false => 6,
        };
        if "0123456789abcdefghijklmnopqrstuvwxyz".contains(&value.to_ascii_lowercase()) || value.len() < unusual_from {
            Self::Ordinary
        } else if value.len() < if is_one_class { MIN_BYTES_OF_ONE_CLASS } else { MIN_BYTES } {
            Self::Unusual
        } else {
            Self::Distinctive
        }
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
    fn a_short_value_is_a_secret_only_under_a_passwords_name() {
        assert_eq!(secret_of("DB_PASS", "abc").as_deref(), Some("abc"));
        let settings = [("TOKEN_TTL", "3600"), ("SORT_KEY", "name"), ("ALLOW_EMPTY_PASSWORD", "yes"), ("SECRET", "")];
        for (name, value) in settings {
            assert_eq!(secret_of(name, value), None, "{name}");
        }
    }

    #[test]
    fn a_value_is_as_rare_as_its_length_and_its_characters_make_it() {
        for (values, rarity) in [
            ("postgres Wordpress 12345678 0123456789abcdef 839201 a-b", Rarity::Ordinary),
            ("hunter2 83920174 xKqPzLmN correcthorse", Rarity::Unusual),
            ("hunter22 correcthorsebatterystaple", Rarity::Distinctive),
        ] {
            values.split(' ').for_each(|value| assert_eq!(Rarity::of(value), rarity, "{value}"));
        }
    }

    #[test]
    fn output_loses_an_ordinary_word_only_where_it_is_the_password() {
        let mut secrets = Secrets::default();
        secrets.add_variable("PASSWORD", "postgres");
        secrets.add_variable("TOKEN", "hunter2");
        assert_eq!(secrets.redact("postgres PGPASSWORD=postgres hunter2"), "postgres PGPASSWORD=[REDACTED] [REDACTED]");
    }

    #[test]
    fn output_loses_each_value_and_each_line_of_one() {
        let mut secrets = Secrets::default();
        secrets.add_variable("TOKEN", "made-up-1");
        secrets.add_variable("KEY", "made-up-1-longer\nsecond-line");
        assert_eq!(secrets.redact("made-up-1-longer, second-line, made-up-1"), "[REDACTED], [REDACTED], [REDACTED]");
    }
}
