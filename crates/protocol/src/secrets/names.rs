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
/// These are often written without a break, as in `SMTPPASS` and `ROOTPW`.
const JOINED_WORDS: [&str; 2] = ["pass", "pw"];
const WORDS_THAT_ONLY_END_IN_PASS: [&str; 2] = ["bypass", "compass"];
/// A variable named so holds pairs of a user and a password.
const LISTS_OF_USERS: [&str; 4] = ["users", "accounts", "logins", "htpasswd"];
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
pub fn marks_as_secret(name: &str, value: &str) -> bool {
    let words = words_of(name);
    let Some(last) = words.last() else { return false };
    let is_secret_word = |word: &String| {
        is_secret_key(word)
            || SECRET_WORDS.contains(&word.as_str())
            || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
            || (JOINED_WORDS.iter().any(|ending| word.ends_with(ending))
                && !WORDS_THAT_ONLY_END_IN_PASS.contains(&word.as_str()))
    };
    let is_working_folder = matches!(name, "PWD" | "OLDPWD") && shapes::is_path(value);
    if shapes::is_switch(value) || is_working_folder {
        return false;
    }
    if is_secret_word(last) {
        return true;
    }
    let is_password_of_database = is_secret_key(name) && matches!(last.as_str(), "db" | "database");
    let is_setting = is_a_setting(name, value) && !is_password_of_database;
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

/// Whether the name says that its value is a host, a user, a mode or the like, and the value could be one.
pub(super) fn is_a_setting(name: &str, value: &str) -> bool {
    let is_setting_word = |last: &String| SETTING_WORDS.split_whitespace().any(|word| word == last);
    words_of(name).last().is_some_and(is_setting_word) && !shapes::has_symbols_of_a_password(value)
}

pub(super) fn is_list_of_users(name: &str) -> bool {
    words_of(name).last().is_some_and(|last| LISTS_OF_USERS.contains(&last.as_str()))
}

/// A number, as in `DB_PASSWORD_1`, says nothing of the value, so it is left out.
fn words_of(name: &str) -> Vec<String> {
    let words = name.split(['_', '.', '-']).map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit()));
    words.filter(|word| !word.is_empty()).map(str::to_ascii_lowercase).collect()
}
