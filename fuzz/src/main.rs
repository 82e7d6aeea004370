//! Fuzz targets, of which `PURSER_FUZZ_TARGET` names one. `fuzz/run.sh` builds and runs them.
//!
//! Built without `--cfg fuzzing`, this gives its standard input to the target once.

#![cfg_attr(fuzzing, no_main)]

mod accounts;
mod amounts;
mod builds;
mod compose;
mod durations;
mod frames;
mod images;

use std::{env, sync::LazyLock};

use purser_protocol::text::clean_lines;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match env::var("PURSER_FUZZ_TARGET").as_deref() {
    Ok("accounts") => accounts::check,
    Ok("amounts") => |input| as_text(input, amounts::check),
    Ok("builds") => |input| as_text(input, builds::check),
    Ok("compose") => |input| as_text(input, compose::check_file),
    Ok("durations") => |input| as_text(input, durations::check),
    Ok("frames") => frames::check,
    Ok("images") => |input| as_text(input, images::check),
    Ok("interpolation") => |input| as_text(input, compose::check_interpolation),
    #[cfg(fuzzing)]
    Ok("layers") => purser_images::fuzz_layer,
    #[cfg(fuzzing)]
    Ok("logs") => |input| as_text(input, purser_core::fuzz_log),
    #[cfg(fuzzing)]
    Ok("manifests") => |input| as_text(input, purser_core::fuzz_manifest),
    #[cfg(fuzzing)]
    Ok("acp" | "claude" | "codex") => {
        |input| purser_service::fuzz_agent(&env::var("PURSER_FUZZ_TARGET").unwrap_or_default(), input)
    }
    _ => panic!("set PURSER_FUZZ_TARGET to one of the targets in fuzz/run.sh"),
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    let mut input = Vec::new();
    std::io::Read::read_to_end(&mut std::io::stdin(), &mut input)?;
    TARGET(&input);
    Ok(())
}

fn as_text(input: &[u8], check: fn(&str)) {
    if let Ok(text) = str::from_utf8(input) {
        check(text);
    }
}

/// A message is one line of bounded length, with nothing in it that a terminal would act on.
#[track_caller]
fn assert_printable(message: &str) {
    assert!(clean_lines(message) == message && !message.contains(['\n', '\t']), "not one visible line: {message:?}");
    assert!(message.chars().count() < 2000, "too long: {message:?}");
}
