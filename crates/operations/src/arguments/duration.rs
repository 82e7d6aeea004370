//! Durations as people type them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use purser_core::Options;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Argument, Context, Failure};

/// Reads the likes of `90s`, `1h 30m` and `3 days`. Only zero needs no unit, and nothing is negative.
pub fn parse_duration(text: &str) -> Option<Duration> {
    match text.trim() {
        "0" => Some(Duration::ZERO),
        text => text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok(),
    }
}

#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[group(skip)]
pub(crate) struct Wait {
    /// How long to wait for the app to start, such as 90s or 15m. The default is 10m
    #[arg(long = "wait", value_name = "DURATION")]
    wait_time: Option<String>,
}

impl Wait {
    /// The context's options, with this wait.
    pub(crate) fn options(&self, context: &Context<'_>) -> Result<Options, Failure> {
        let Some(text) = &self.wait_time else { return Ok(context.options.clone()) };
        match parse_duration(text) {
            Some(wait) if !wait.is_zero() && wait <= Duration::from_hours(24) => {
                Ok(context.options.clone().ready_timeout(wait))
            }
            _ => {
                let argument = context.dialect.argument(&Argument::named("wait_time").with_flag("wait"));
                Err(Failure::bad_input("that is not a time to wait")
                    .hint(format!("give {argument} a number and a unit, such as 90s or 15m, of at most 24h")))
            }
        }
    }
}
