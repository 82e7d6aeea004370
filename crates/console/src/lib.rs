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

/// What `remote/exported.js` imports, beside the modules that `index.html` has the browser fetch at once.
const EXPORT_MODULES: &[&str] = &[
    "cards/proof.js",
    "remote/bytes.js",
    "remote/channel.js",
    "remote/choice.js",
    "remote/enter.js",
    "remote/machine.js",
    "remote/noise.js",
    "remote/own-fleet.js",
];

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
    let preloads = EXPORT_MODULES.iter().map(|name| format!(r#"<link rel="modulepreload" href="console/{name}" />"#));
    // They go before those of `main.js`, so that the machine is being reached while those load.
    let first = r#"<link rel="modulepreload" href="console/sidebar.js" />"#;
    let preloads = preloads.chain([first.to_owned()]).collect::<Vec<_>>().join("\n    ");
    let edits = [("<title>", head), (first, preloads), ("remote/served.js", "remote/exported.js".to_owned())];
    let files = FILES.iter().map(move |file| match file.route.trim_start_matches('/') {
        "" => ("index.html", edits.iter().fold(file.content.to_owned(), |page, (old, new)| page.replacen(old, new, 1))),
        path => (path, file.content.to_owned()),
    });
    files.chain([("manifest.webmanifest", WEB_MANIFEST.to_owned())])
}

/// Each request costs a new tab some milliseconds, so the stylesheets are served as one.
const STYLES: &str = concat!(
    include_str!("../page/styles/base.css"),
    include_str!("../page/styles/frame.css"),
    include_str!("../page/styles/composer.css"),
    include_str!("../page/styles/turn.css"),
    include_str!("../page/styles/diff.css"),
    include_str!("../page/styles/cards.css"),
    include_str!("../page/styles/apps.css"),
    include_str!("../page/styles/remote.css"),
);

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [
            File { route: "/", content: include_str!("../page/index.html") },
            File { route: "/console/styles.css", content: STYLES },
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
    "chat.js",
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
    "remote/enter.js",
    "remote/exported.js",
    "remote/invite.js",
    "remote/link.js",
    "remote/machine.js",
    "remote/machines.js",
    "remote/noise.js",
    "remote/own-fleet.js",
    "remote/pair.js",
    "remote/push.js",
    "remote/served.js",
    "remote/sheet.js",
    "remote/worker.js",
    "scroller.js",
    "sidebar.js",
    "tab.js",
    "turn.js",
    "work.js",
];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The routes of the modules that one imports before it runs.
    fn imports_of(route: &str) -> Vec<String> {
        let file = FILES.iter().find(|file| file.route == route).unwrap_or_else(|| panic!("{route} is not listed"));
        let names =
            file.content.lines().filter(|line| line.starts_with("import ")).filter_map(|line| line.split('"').nth(1));
        let resolve = |name: &str| {
            let mut parts: Vec<_> = route.split('/').collect();
            parts.pop();
            for part in name.split('/').filter(|&part| part != ".") {
                match part {
                    ".." => _ = parts.pop(),
                    _ => parts.push(part),
                }
            }
            parts.join("/")
        };
        names.map(resolve).collect()
    }

    #[test]
    fn each_page_fetches_at_once_just_the_modules_that_it_starts_with() {
        for page in [FILES[0].content.to_owned(), exported().next().unwrap().1] {
            let named_by = |tag: &str| -> Vec<String> {
                page.split(tag).skip(1).map(|rest| format!("/{}", rest.split('"').nth(1).unwrap())).collect()
            };
            let mut unread = named_by(r#"type="module" src="#);
            let mut imported = BTreeSet::new();
            while let Some(route) = unread.pop() {
                unread.extend(imports_of(&route).into_iter().filter(|route| imported.insert(route.clone())));
            }
            assert_eq!(BTreeSet::from_iter(named_by(r#"rel="modulepreload" href="#)), imported);
        }
    }
}
