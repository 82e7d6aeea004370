//! Giving an agent's lines to its driver.

use bytes::BytesMut;

use super::{
    acp, claude, codex,
    driver::{Driver, Output, Setup},
    text::mend_line,
};
use crate::{
    config::Protocol,
    event::{Event, Failure, FailureCode, NoticeCode, Outcome},
    json::{Json, MAX_PARTS},
};

/// A notice is far longer than the line that it is about may be, so a flood of such lines gets only a few.
const MAX_UNREADABLE_NOTICES: u32 = 8;

pub(super) struct Translator {
    pub(super) driver: Box<dyn Driver>,
    pub(super) output: Output,
    /// The lines since the last prompt that looked like messages and were not.
    pub(super) unreadable_lines: u32,
}

impl Translator {
    pub(super) fn new(protocol: Protocol, setup: Setup) -> Self {
        let driver: Box<dyn Driver> = match protocol {
            Protocol::Acp => Box::new(acp::Acp::new(setup)),
            Protocol::Claude => Box::new(claude::Claude::new(setup)),
            Protocol::Codex => Box::new(codex::Codex::new(setup)),
        };
        Self { driver, output: Output::default(), unreadable_lines: 0 }
    }

    /// Takes a line that begins with `{`, and has no line feed.
    pub(super) fn read(&mut self, line: BytesMut) {
        if !self.driver.receive_piece(&line, &mut self.output) {
            self.read_message(line);
        }
    }

    /// The same, for a line that is known not to be a piece of text.
    pub(super) fn read_message(&mut self, mut line: BytesMut) {
        mend_line(&mut line);
        let message = match Json::parse(line.freeze()) {
            Ok(message) => message,
            Err(error) => return self.unreadable(&error),
        };
        let (signals, lines) = (self.output.signals.len(), self.output.lines.len());
        self.driver.receive(&message, &mut self.output);
        if message.has_too_many_parts() {
            // The driver saw only some of the message, so nothing that it made of it may be used.
            self.output.signals.truncate(signals);
            self.output.lines.truncate(lines);
            let problem = format!("the agent wrote a message whose lists hold more than {MAX_PARTS} parts");
            self.output.is_unusable = true;
            self.output.end(Outcome::Failed(Failure::new(FailureCode::LineTooLong, problem)));
        }
    }

    fn unreadable(&mut self, error: &serde_json::Error) {
        self.unreadable_lines = self.unreadable_lines.saturating_add(1);
        let more = match self.unreadable_lines {
            MAX_UNREADABLE_NOTICES => ". More such messages will be skipped with no notice",
            ..MAX_UNREADABLE_NOTICES => "",
            _ => return,
        };
        let message = format!("skipped a message from the agent that is not valid JSON: {error}{more}");
        self.output.event(Event::Notice { code: NoticeCode::UnreadableMessage, message });
    }
}
