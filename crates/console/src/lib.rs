//! The web console: the files of `page/`, embedded. They are ES modules and CSS, with no build step.

/// One of the console's files.
pub struct File {
    /// The path that the page asks for it by.
    pub route: &'static str,
    /// Its text.
    pub content: &'static str,
}

impl File {
    /// Its `Content-Type`.
    pub fn media_type(&self) -> &'static str {
        match self.route.rsplit_once('.') {
            Some((_, "js")) => "text/javascript; charset=utf-8",
            Some((_, "css")) => "text/css; charset=utf-8",
            Some((_, "svg")) => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        }
    }
}

/// Tells the page that no service is behind it, so that it reaches machines through their relays.
pub const EXPORT_MARK: &str = r#"<meta name="purser-console" content="exported" />"#;

/// A static host sends no policy, so the page carries its own. It may open a socket to any relay, and nothing else.
const EXPORT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                             connect-src ws: wss:; manifest-src 'self'; base-uri 'none'; form-action 'none'; \
                             require-trusted-types-for 'script'; trusted-types push-worker";

/// An iPhone takes pushes only for a page that is on its home screen, which needs this.
const WEB_MANIFEST: &str = r#"{"name": "purser", "display": "standalone", "start_url": ".",
 "icons": [{"src": "console/icon.svg", "sizes": "any", "type": "image/svg+xml"}]}
"#;

/// The console as static files: each one's relative path, and its text.
pub fn exported() -> impl Iterator<Item = (&'static str, String)> {
    let head = format!(
        r#"{EXPORT_MARK}
    <meta http-equiv="Content-Security-Policy" content="{EXPORT_POLICY}" />
    <meta http-equiv="x-dns-prefetch-control" content="off" />
    <meta name="referrer" content="no-referrer" />
    <link rel="manifest" href="manifest.webmanifest" />
    <title>"#
    );
    let files = FILES.iter().map(move |file| match file.route.trim_start_matches('/') {
        "" => ("index.html", file.content.replacen("<title>", &head, 1)),
        path => (path, file.content.to_owned()),
    });
    files.chain([("manifest.webmanifest", WEB_MANIFEST.to_owned())])
}

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [
            File { route: "/", content: include_str!("../page/index.html") },
            $(File { route: concat!("/console/", $name), content: include_str!(concat!("../page/", $name)) }),*
        ]
    };
}

/// Every file that a browser needs.
pub static FILES: &[File] = &files![
    "api.js",
    "apps/app.js",
    "apps/attention.js",
    "apps/credit.js",
    "apps/details.js",
    "apps/form.js",
    "apps/job.js",
    "apps/list.js",
    "apps/logs.js",
    "apps/new.js",
    "apps/pieces.js",
    "apps/poll.js",
    "apps/screens.js",
    "apps/waiting.js",
    "cards/card.js",
    "cards/permission.js",
    "cards/plan.js",
    "cards/proof.js",
    "cards/question.js",
    "composer.js",
    "composer/attachments.js",
    "composer/queue.js",
    "composer/settings.js",
    "conversation.js",
    "diffs/lines.js",
    "diffs/proposed.js",
    "diffs/view.js",
    "dom.js",
    "icon.svg",
    "literal.js",
    "main.js",
    "markdown/blocks.js",
    "markdown/prose.js",
    "markdown/render.js",
    "placeholders.js",
    "refusals.js",
    "remote/bytes.js",
    "remote/channel.js",
    "remote/choice.js",
    "remote/connect-fleet.js",
    "remote/devices.js",
    "remote/invite.js",
    "remote/link.js",
    "remote/machine.js",
    "remote/machines.js",
    "remote/noise.js",
    "remote/own-fleet.js",
    "remote/pair.js",
    "remote/push.js",
    "remote/sheet.js",
    "remote/start.js",
    "remote/worker.js",
    "scroller.js",
    "sidebar.js",
    "styles/apps.css",
    "styles/base.css",
    "styles/cards.css",
    "styles/composer.css",
    "styles/diff.css",
    "styles/frame.css",
    "styles/remote.css",
    "styles/turn.css",
    "tab.js",
    "turn.js",
    "work.js",
];
