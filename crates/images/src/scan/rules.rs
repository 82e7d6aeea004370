//! Which files are secrets by their kind.
//!
//! Libraries and base images ship test keys and stray `.env` files, which are public already. So inside a library's
//! folder such a file counts only if it is a copy of one of the project's own. Everywhere else it always counts.

use memchr::memmem;

/// Folders that a package manager or a version manager fills, wherever they lie.
const LIBRARY_FOLDERS: &str = "node_modules site-packages dist-packages vendor gems .venv .cargo .rustup .m2 .gradle \
    .npm .yarn .pnpm-store .cache .pyenv .nvm .rbenv .asdf .linuxbrew .oh-my-zsh";
/// Where a system keeps what it has installed.
const SYSTEM_FOLDERS: &str = "lib/ lib64/ usr/lib/ usr/lib64/ usr/libexec/ usr/include/ usr/share/ usr/local/lib/ \
    usr/local/share/ usr/local/include/ usr/local/go/ usr/local/cargo/ usr/local/bundle/ go/pkg/mod/ root/go/pkg/mod/ \
    opt/conda/ nix/store/";
/// These are under `usr/share`, and are where a site's own files go.
const WEB_ROOTS: [&str; 2] = ["usr/share/nginx/", "usr/share/caddy/"];
/// Debian's `ssl-cert` makes this placeholder as it is installed, as in the image of Postgres.
const PLACEHOLDER_KEY: &str = "etc/ssl/private/ssl-cert-snakeoil.key";
const TEMPLATE_WORDS: [&str; 5] = ["example", "sample", "template", "dist", "defaults"];

/// Whether a path lies in a folder of someone else's code, in a project or in an image.
///
/// The path of a file in an archive has a `!` after the archive's name.
pub(crate) fn is_in_library(path: &str) -> bool {
    let mut pairs = path.split('/').zip(path.split('/').skip(1));
    path.split('/').any(|part| LIBRARY_FOLDERS.split(' ').any(|folder| folder == part))
        || pairs.any(|(folder, file)| matches!(folder, "lib" | "jars") && file.ends_with(".jar!"))
}

/// Whether a path in an image is where installed software lies.
pub(super) fn is_installed_software(path: &str) -> bool {
    let is_of_system = SYSTEM_FOLDERS.split(' ').any(|folder| path.starts_with(folder))
        && !WEB_ROOTS.iter().any(|folder| path.starts_with(folder));
    is_of_system || is_in_library(path) || path == PLACEHOLDER_KEY
}

/// The `.git` folder that a path lies in.
pub(super) fn git_folder(path: &str) -> Option<&str> {
    if path.starts_with(".git/") {
        return Some(".git");
    }
    path.find("/.git/").map(|start| &path[..start + "/.git".len()])
}

/// The header of an SQLite database, which counts its changes and pages and so tells one database from another.
pub(crate) fn sqlite_header(start: &[u8]) -> Option<&[u8]> {
    const HEADER_BYTES: usize = 100;
    start.get(..HEADER_BYTES).filter(|header| header.starts_with(b"SQLite format 3\0"))
}

/// What kind of secret a file is, going by its name and its first bytes.
pub(super) fn kind_of_secret(path: &str, start: &[u8]) -> Option<&'static str> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let holds = |text: &str| memmem::find(start, text.as_bytes()).is_some();
    let is_template = || name.split('.').any(|part| TEMPLATE_WORDS.contains(&part));
    let is_env_file = name.ends_with(".env") || name.starts_with(".env.") || name == ".envrc";
    if is_env_file && holds("=") && !is_template() {
        return Some("a file of variables");
    }
    let is_login = match name {
        ".git-credentials" => holds("@"),
        ".netrc" | ".pypirc" => holds("password"),
        ".npmrc" => holds("_auth") && !holds("${"),
        "credentials" => holds("aws_secret_access_key"),
        "config.json" => path.ends_with(".docker/config.json") && holds("\"auth\""),
        _ => false,
    };
    if is_login {
        return Some("a file of logins");
    }
    has_private_key(start).then_some("a private key")
}

/// A PEM header with a body after it, in a text file. Code that only names the header has no body.
fn has_private_key(text: &[u8]) -> bool {
    let headers = ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"];
    let mut ends = headers.iter().flat_map(|header| memmem::find_iter(text, header).map(|at| at + header.len()));
    ends.any(|end| starts_with_key_body(&text[end..])) && !text.contains(&0)
}

fn starts_with_key_body(text: &[u8]) -> bool {
    // JSON, as in a service account's file, writes the line's end as `\n`.
    let text = text.strip_prefix(b"\\n").unwrap_or(text).trim_ascii_start();
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    text.starts_with(b"Proc-Type:") || text.iter().take_while(is_base64).take(40).count() == 40
}
