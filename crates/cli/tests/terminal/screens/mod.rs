//! Whole screens, as an 80-column terminal shows them. `INSTA_UPDATE=always` rewrites the snapshots.

mod mistakes;
mod plans;
mod reads;

use std::io::Read;

use purser_sandbox::NewImage;

use crate::user::User;

const COLUMNS: usize = 80;

/// What differs from run to run. Each stand-in is as long as what it replaces, but for dates and amounts.
const UNSTABLE: [(&str, &str); 11] = [
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"),
    (r"\b[0-9a-fA-F]{64}\b", "[HASH]"),
    (r"purser-sandbox-[0-9a-f]{8}", "purser-sandbox-xxxxxxxx"),
    (r"-[0-9a-f]{7}\.(first|second)\.", "-xxxxxxx.$1."),
    (r"invalid:\d+", "invalid:[PORT]"),
    (r"manifest1[a-z0-9]{38}", "[ADDRESS]"),
    (r"\d{4}-\d\d-\d\d( at | )\d\d:\d\d", "YYYY-MM-DD${1}hh:mm"),
    (r"until \d+ [A-Z][a-z]+ \d{4}", "until [DATE]"),
    (r"(at most|Fee      |;) (0\.\d+|0|nothing)( PWR)?", "$1 [AMOUNT]"),
    (r"\(\d+ gas\)", "([NUMBER] gas)"),
    (r"(?m)^ +\d+\.\ds ", "   #.#s "),
];

const GUESTBOOK: &str = "\
name: guestbook
services:
  proxy:
    image: nginxinc/nginx-unprivileged:1.27
    ports: ['8080:8080']
    restart: always
    depends_on: [web]
  web:
    image: example/guestbook:${TAG:-4f2a91c}
    expose: [5000]
    restart: always
    environment: {DB_PASSWORD: '${DB_PASSWORD}'}
  db:
    image: postgres:17
    user: postgres
    tmpfs: [/var/run/postgresql]
    restart: always
    environment: {POSTGRES_PASSWORD: '${DB_PASSWORD}'}
    volumes: ['data:/var/lib/postgresql/data']
volumes: {data: {}}
";

/// Someone in the folder of a three-service project, whose images the sandbox's own registry has.
fn with_a_project() -> User {
    let user = User::new();
    user.write("compose.yaml", GUESTBOOK);
    user.write(".env", "DB_PASSWORD=hunter2hunter2\n");
    user.sandbox().publish_image("postgres:17", NewImage::default().volume("/var/lib/postgresql/data")).unwrap();
    user
}

fn with_a_running_project() -> User {
    let user = with_a_project();
    user.run("up --yes").exits(0);
    user
}

/// Both streams in the order printed, under the command and over its exit status. Progress is left out.
fn screen(user: &User, line: &str) -> String {
    screen_at_level(user, line, "error")
}

fn screen_at_level(user: &User, line: &str, log_level: &str) -> String {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut command = user.command(line);
    command.env("COLUMNS", COLUMNS.to_string()).env("LOG_LEVEL", log_level);
    let mut child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
    drop(command);
    let mut shown = String::new();
    reader.read_to_string(&mut shown).unwrap();
    assert!(shown.lines().all(|row| row.chars().count() <= COLUMNS), "this does not fit:\n{shown}");
    format!("$ purser {line}\n{shown}[exit {}]\n", child.wait().unwrap().code().unwrap())
}

#[track_caller]
fn assert_screens(name: &str, screens: &[String]) {
    let mut settings = insta::Settings::clone_current();
    settings.set_filters(UNSTABLE);
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, screens.join("\n")));
}
