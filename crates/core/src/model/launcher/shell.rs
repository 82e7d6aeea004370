//! Writing for a POSIX shell.

/// Variables that some shell sets, changes or will not let be set.
const OWNED_BY_SHELLS: &str = "IFS OPTIND OPTARG OPTERR PPID PWD OLDPWD SHLVL _ PS1 PS2 PS4 LINENO RANDOM SRANDOM \
    SECONDS UID EUID GROUPS FUNCNAME SHELLOPTS BASHOPTS BASHPID BASH BASH_VERSION EPOCHSECONDS EPOCHREALTIME";

/// One word that a shell reads back as this text, whatever it holds.
pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A line that calls one of the launcher's functions.
pub(super) fn call<T: AsRef<str>>(function: &str, arguments: impl IntoIterator<Item = T>) -> String {
    let words = arguments.into_iter().map(|argument| format!(" {}", quoted(argument.as_ref())));
    format!("{function}{}\n", words.collect::<String>())
}

/// Whether every shell hands a variable of this name on as it got it.
pub(super) fn passes_through_shells(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !name.starts_with("purser_")
        && OWNED_BY_SHELLS.split(' ').all(|owned| owned != name)
}

/// A script as it travels: with no comments, blank lines or indentation.
pub(super) fn compact(script: &str) -> String {
    let lines = script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.collect::<Vec<_>>().join("\n")
}
