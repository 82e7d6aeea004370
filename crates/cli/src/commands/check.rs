//! `purser check`.

use std::path::{Path, PathBuf};

use purser_protocol::{
    MetaHash,
    manifest::{self, FredPolicy},
};
use serde_json::json;

use super::Context;
use crate::{
    failure::Failure,
    source::{self, Source},
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// An app spec in JSON or YAML, or - for standard input [default: purser.yaml, purser.yml or purser.json]
    #[arg(conflicts_with = "manifest")]
    file: Option<PathBuf>,
    /// Check a manifest, byte for byte as a provider would get it
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Whose rules to apply: v0.13 or pr240
    #[arg(long, value_name = "POLICY", default_value_t)]
    fred: FredPolicy,
}

pub(super) fn run(Arguments { file, manifest, fred }: Arguments, context: &Context) -> Result<(), Failure> {
    let mut verdict = json!({"valid": true, "fredCompatibility": fred});
    let subject = match manifest {
        Some(file) => {
            verdict["metaHash"] = json!(check_manifest(&file, fred)?);
            source::label(&file)
        }
        None => {
            let source = Source::read(file, None)?;
            source.text().check(fred).map_err(|error| source.refused(&error))?;
            source.label()
        }
    };
    context.print(&verdict, || format!("{subject} is valid under {fred}"))
}

fn check_manifest(file: &Path, fred: FredPolicy) -> Result<MetaHash, Failure> {
    let bytes = source::read(file, manifest::MAX_BYTES)?;
    let problems = manifest::validate(&bytes, fred);
    if problems.is_empty() {
        return Ok(MetaHash::of(&bytes));
    }
    let headline = format!("a {fred} provider would reject {}:", source::label(file));
    let message = problems.iter().fold(headline, |text, problem| format!("{text}\n{problem}"));
    Err(Failure::bad_input(message).detail("problems", problems))
}
