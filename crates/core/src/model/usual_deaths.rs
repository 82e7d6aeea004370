//! Recognising in the logs how a provider's restrictions killed a container.

use indexmap::IndexMap;

const FAILED: &str = "failed/";
const READ_ONLY: &str = "read-only file system";
const OWNER_CHANGES: [&str; 3] = ["chown", "changing ownership", "chgrp"];
const USER_SWITCHES: [&str; 11] = [
    "setuid",
    "setgid",
    "setgroups",
    "setresuid",
    "setresgid",
    "initgroups",
    "su-exec",
    "setpriv",
    "switching to",
    "set groups",
    "set group id",
];
const OUT_OF_MEMORY: [&str; 5] = ["out of memory", "outofmemory", "cannot allocate memory", "memoryerror", "oomkilled"];
/// An empty folder over one of these would hide what the image needs.
const VITAL: [&str; 12] =
    ["", "/app", "/bin", "/etc", "/home", "/lib", "/opt", "/sbin", "/usr", "/usr/local", "/var", "/var/lib"];

/// What to change, if the logs of a failure show one of the usual deaths.
///
/// `logs` are as `tidy_logs` gives them. Where the app runs again, only those of the containers that
/// failed count. A line to add is valid in a Compose file and in an app spec, and has only plain characters.
pub(crate) fn usual_death(logs: &IndexMap<String, String>, runs_again: bool) -> Option<String> {
    let mut dead = logs.iter().filter(|(container, _)| !runs_again || container.starts_with(FAILED));
    dead.find_map(|(container, log)| remedy_for_log(container, log))
}

/// What to change, if the log of a dead container, such as `web/0`, shows that a provider's restrictions killed it.
pub fn remedy_for_log(container: &str, log: &str) -> Option<String> {
    let name = container.trim_start_matches(FAILED).split('/').next().filter(|name| is_plain(name));
    let service = name.map_or_else(|| "the service".to_owned(), |name| format!("the service `{name}`"));
    log.lines().rev().find_map(|line| remedy(line, &service))
}

fn remedy(line: &str, service: &str) -> Option<String> {
    let lower = line.to_ascii_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    // A question mark is nginx's start-up script guessing why it skipped a step.
    let read_only = lower.find(READ_ONLY).filter(|at| !lower[at + READ_ONLY.len()..].starts_with('?'));
    let is_refused = lower.contains("operation not permitted") && !is_harmless_refusal(&lower);
    if is_refused && mentions(&USER_SWITCHES) || (is_refused || read_only.is_some()) && mentions(&OWNER_CHANGES) {
        let (user, which) =
            wanted_user(line).map_or(("1000:1000", ", with the ids of its image's user"), |user| (user, ""));
        Some(format!(
            "a container cannot change its user or a file's owner, so add `user: \"{user}\"` to {service}{which}"
        ))
    } else if let Some(at) = read_only {
        Some(match folder_to_mount(line, at, mentions(&["mkdir", "create directory"])) {
            Some(folder) => format!(
                "the root filesystem is read-only, so add `tmpfs: [\"{folder}\"]` to {service}; that folder then \
                 starts empty each time, and data to keep belongs under a `VOLUME` of the image"
            ),
            None => format!(
                "the root filesystem is read-only, so have {service} write under `/tmp`, under a `VOLUME` of its \
                 image, or in a folder of its own that you list in `tmpfs`"
            ),
        })
    } else if mentions(&OUT_OF_MEMORY) || line.trim() == "Killed" || line.contains(" Killed  ") {
        Some(format!(
            "{service} ran out of memory, so give it a larger size: `size: NAME` in an app spec, or \
             `x-purser: {{size: NAME}}` in a Compose file"
        ))
    } else {
        None
    }
}

/// The workers of nginx and of Apache's httpd log these at every start, and go on.
fn is_harmless_refusal(lower: &str) -> bool {
    let is_of_nginx = lower.contains("initgroups(") && lower.contains(") failed (");
    // The codes are those of httpd's failed `setgid` and `initgroups`.
    is_of_nginx || lower.contains("ah02156:") || lower.contains("ah02157:")
}

/// The user in gosu's `failed switching to "redis"`, or the id in nginx's `chown("/path", 101)` or in `setuid(101)`.
fn wanted_user(line: &str) -> Option<&str> {
    let between = |start: &str, end: char| Some(line.split_once(start)?.1.split_once(end)?.0);
    let id = || between("chown(", ')').or(between("setuid(", ')'))?.rsplit(' ').next();
    let id = || id().filter(|id| id.parse::<u32>().is_ok());
    between("switching to \"", '"').or_else(id).filter(|user| user.split(':').all(is_plain))
}

/// The folder of the path in an error whose words `READ_ONLY` begin at `at`.
fn folder_to_mount(line: &str, at: usize, makes_folder: bool) -> Option<&str> {
    let path = paths(&line[at..]).next().or_else(|| paths(&line[..at]).last())?.trim_end_matches('/');
    let (parent, _) = path.rsplit_once('/')?;
    let is_usable = |folder: &&str| {
        let mut parts = folder.split('/').skip(1);
        !VITAL.contains(folder)
            && parts.clone().all(|part| is_plain(part) && part != "..")
            && parts.next().is_some_and(|top| !["proc", "sys", "dev", "tmp", "run"].contains(&top))
    };
    [Some(parent), makes_folder.then_some(path)].into_iter().flatten().find(is_usable)
}

/// The absolute paths in a message, without that of the script that a shell names as its source.
fn paths(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'`‘’():,".contains(c));
    words.filter(|word| word.starts_with('/') && !word.ends_with(".sh") && !word.ends_with("/sh"))
}

fn is_plain(word: &str) -> bool {
    (1..=100).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-@+".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hint(log: &str) -> Option<String> {
        usual_death(&[("web/0".to_owned(), log.to_owned())].into(), false)
    }

    #[test]
    fn each_usual_death_names_the_line_to_add() {
        let unknown_user = r#"`user: "1000:1000"` to the service `web`, with the ids"#;
        for (log, advice) in [
            (
                r#"nginx: [emerg] mkdir() "/var/cache/nginx/client_temp" failed (30: Read-only file system)"#,
                r#"add `tmpfs: ["/var/cache/nginx"]` to the service `web`"#,
            ),
            ("/entry.sh: line 3: can't create /var/log/app.log: Read-only file system", r#"["/var/log"]"#),
            ("/srv/a/main.js: Error: EROFS: read-only file system, open '/app/cache/x'", r#"["/app/cache"]"#),
            ("OSError: [Errno 30] Read-only file system: '/home/app/.cache'", r#"["/home/app"]"#),
            ("mkdir: cannot create directory ‘/var/lib/app’: Read-only file system", r#"["/var/lib/app"]"#),
            ("touch: /file: Read-only file system", "write under `/tmp`"),
            ("/opt/x/run.sh: line 1: can't create out.txt: Read-only file system", "write under `/tmp`"),
            ("open /proc/sys/x: read-only file system", "write under `/tmp`"),
            ("touch: /a]![x/y: Read-only file system", "write under `/tmp`"),
            (r#"chown("/var/cache/nginx/client_temp", 101) failed (1: Operation not permitted)"#, r#"`user: "101"`"#),
            (r#"error: failed switching to "redis": operation not permitted"#, r#"`user: "redis"`"#),
            (r#"error: failed switching to "a`b": operation not permitted"#, unknown_user),
            ("chown: changing ownership of '/var/lib/mysql': Read-only file system", unknown_user),
            ("su-exec: setgroups: Operation not permitted", unknown_user),
            ("FATAL ERROR: JavaScript heap out of memory", "larger size"),
            ("java.lang.OutOfMemoryError: Java heap space", "larger size"),
            ("/start.sh: line 2:     7 Killed                  node app.js", "larger size"),
            ("touch: /a/b: Read-only file system\nKilled\nexiting", "larger size"),
        ] {
            assert!(hint(log).is_some_and(|hint| hint.contains(advice)), "{log}: {:?}", hint(log));
        }
    }

    #[test]
    fn other_failures_get_no_guess() {
        for log in [
            "10-listen-on-ipv6-by-default.sh: info: can not modify /etc/nginx/conf.d/a.conf (read-only file system?)",
            "ping: socket: Operation not permitted",
            "Killed 3 idle connections",
            "İİ DATABASE_URL is not set",
        ] {
            assert_eq!(hint(log), None, "{log}");
        }
    }

    #[test]
    fn what_nginx_and_httpd_log_at_every_start_is_never_the_cause() {
        for harmless in [
            "2026/01/02 03:04:05 [emerg] 7#7: initgroups(root, 0) failed (1: Operation not permitted)",
            "[unixd:alert] [pid 8] (1)Operation not permitted: AH02156: setgid: unable to set group id to Group 33",
            "[unixd:alert] (1)Operation not permitted: AH02157: initgroups: unable to set groups for User a and Group 0",
        ] {
            assert_eq!(hint(harmless), None, "{harmless}");
            assert!(hint(&format!("Killed\n{harmless}")).unwrap().contains("larger size"), "{harmless}");
        }
        let fatal = "[emerg] 7#7: setgid(101) failed (1: Operation not permitted)";
        assert!(hint(fatal).unwrap().contains("cannot change its user"));
    }

    #[test]
    fn after_a_rollback_only_the_failed_containers_count() {
        let mut logs = IndexMap::from([("web/0".to_owned(), "Killed".to_owned())]);
        assert_eq!(usual_death(&logs, true), None);
        logs.insert("failed/db/1".to_owned(), "touch: /a/b: Read-only file system".to_owned());
        assert!(usual_death(&logs, true).unwrap().contains(r#"`tmpfs: ["/a"]` to the service `db`"#));
    }
}
