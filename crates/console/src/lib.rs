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
    "scroller.js",
    "sidebar.js",
    "styles/apps.css",
    "styles/base.css",
    "styles/cards.css",
    "styles/composer.css",
    "styles/diff.css",
    "styles/frame.css",
    "styles/turn.css",
    "tab.js",
    "turn.js",
    "work.js",
];
