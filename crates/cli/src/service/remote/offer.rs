//! Showing a pairing link at the start.

use std::time::Duration;

use console::Style;
use purser_relay::{PairLink, Scope};
use serde_json::{Value, json};

use crate::output;

/// The light border that a reader needs, in modules.
const MARGIN: usize = 4;

pub(crate) enum Offer {
    None,
    Link { link: Box<PairLink>, scope: Scope, lifetime: Duration },
}

impl Offer {
    pub(crate) fn to_json(&self) -> Value {
        match self {
            Self::None => json!({"pair_link": null}),
            Self::Link { link, .. } => json!({"pair_link": link.expose()}),
        }
    }

    pub(crate) fn show(&self) {
        let Self::Link { link, scope, lifetime } = self else {
            return output::say("To pair a device, start this with --pair and one of watch, drive or approve.");
        };
        let lifetime = match lifetime.as_secs() {
            seconds @ ..120 => format!("{seconds} seconds"),
            seconds => format!("{} minutes", seconds / 60),
        };
        output::say(format!("\nThis link pairs one device that may {scope}. It works once, for {lifetime}."));
        match link.qr_code() {
            Some(rows) => {
                output::say("Scan it with a phone, or give it to `purser connect` on another computer.\n");
                // A reader wants dark on light, whatever the terminal's own colours are.
                let paper = Style::new().for_stderr().color256(16).on_color256(231);
                draw(&rows).for_each(|line| output::say(paper.apply_to(line)));
            }
            None => output::say(
                "Give it to `purser connect` on another computer. For a phone, host the files of \
                 `purser console export` and pass their address as --console.",
            ),
        }
        output::say(format!("\n{}\n", link.expose()));
    }
}

/// A character is about twice as high as it is wide, so each line holds two rows.
fn draw(rows: &[Vec<bool>]) -> impl Iterator<Item = String> {
    let size = rows.len() + 2 * MARGIN;
    let is_dark = move |x: usize, y: usize| {
        let module = || rows.get(y.checked_sub(MARGIN)?)?.get(x.checked_sub(MARGIN)?);
        module() == Some(&true)
    };
    (0..size).step_by(2).map(move |y| {
        let character = |x| match (is_dark(x, y), is_dark(x, y + 1)) {
            (true, true) => '█',
            (true, false) => '▀',
            (false, true) => '▄',
            (false, false) => ' ',
        };
        (0..size).map(character).collect()
    })
}
