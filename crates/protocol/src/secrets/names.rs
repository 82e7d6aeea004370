//! What a name says of its value.

use super::shapes;

const SECRET_PARTS: [&str; 16] = [
    "password",
    "passphrase",
    "mnemonic",
    "secret",
    "privatekey",
    "privkey",
    "apikey",
    "signingkey",
    "authtoken",
    "bearertoken",
    "accesstoken",
    "refreshtoken",
    "authorization",
    "credential",
    "jwt",
    "cookie",
];
const SECRET_KEYS: [&str; 4] = ["seed", "bearer", "session", "sessionid"];
/// These mark a variable as secret, as in `MYSQL_PWD`, but not a key of JSON, which may name a chain's token.
const SECRET_ENDINGS: [&str; 8] =
    ["passwd", "pwd", "token", "pgpass", "dbpass", "storepass", "requirepass", "masterauth"];
/// These mark one too, but alone they are everyday words of a log, as in `key=user:1`.
const SECRET_WORDS: [&str; 9] = ["pass", "pw", "key", "keys", "auth", "salt", "pepper", "pin", "otp"];
/// A name that ends in one of these is about something, as `PASSWORD_FILE` and `AUTH_METHOD` are about a secret.
const SETTING_WORDS: &str = "addr address algorithm args backend branch bucket charset collation database db dir directory \
    domain driver dsn email enabled encoding endpoint engine env environment file format header home host hostname \
    hosts image lang language length level locale method mode name opts options origin origins path port prefix \
    provider queue region schema server storage store tag timeout timezone title ttl type tz uri url user username version";

/// Whether a key of JSON suggests that its value is a secret.
pub fn is_secret_key(key: &str) -> bool {
    let key = key.to_lowercase().replace(['_', '-'], "");
    SECRET_KEYS.contains(&key.as_str()) || SECRET_PARTS.iter().any(|part| key.contains(part))
}

/// Whether the name of a variable, a flag or a field says that this value of it is a secret.
pub(super) fn marks_as_secret(name: &str, value: &str) -> bool {
    let words = words_of(name);
    let Some(last) = words.last() else { return false };
    let is_secret_word = |word: &String| {
        is_secret_key(word)
            || SECRET_WORDS.contains(&word.as_str())
            || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    let is_working_folder = matches!(name, "PWD" | "OLDPWD") && shapes::is_path(value);
    if shapes::is_switch(value) || is_working_folder {
        return false;
    }
    if is_secret_word(last) {
        return true;
    }
    let is_password_of_database = is_secret_key(name) && matches!(last.as_str(), "db" | "database");
    let is_setting = is_of_a_setting(name) && !is_password_of_database;
    let is_plain = shapes::is_small_number(value) || shapes::is_path(value);
    words.iter().any(is_secret_word) && !is_setting && !is_plain
}

/// Whether a log may use the name for something that is no secret, as it does `key` and `cache_key`.
pub(super) fn is_everyday_name(name: &str) -> bool {
    let is_variable = name.contains('_') && !name.contains(char::is_lowercase);
    let lower = name.to_ascii_lowercase();
    let has_secret_ending = lower.ends_with("_pass") || SECRET_ENDINGS.iter().any(|ending| lower.ends_with(ending));
    !is_variable && !has_secret_ending && !is_secret_key(name)
}

/// Whether the name says that its value is a host, a user, a mode or the like.
pub(super) fn is_of_a_setting(name: &str) -> bool {
    words_of(name).last().is_some_and(|last| SETTING_WORDS.split_whitespace().any(|word| word == last))
}

fn words_of(name: &str) -> Vec<String> {
    name.split(['_', '.', '-']).filter(|word| !word.is_empty()).map(str::to_ascii_lowercase).collect()
}
