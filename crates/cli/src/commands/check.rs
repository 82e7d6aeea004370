//! `purser check`.

use std::path::{Path, PathBuf};

use purser_core::spec::Origin;
use purser_operations::{Source, arguments::AppFiles};
use purser_protocol::{
    MetaHash,
    manifest::{self, FredPolicy},
};
use serde_json::json;

use crate::{failure::Failure, input, invocation::Invocation, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    files: AppFiles,
    /// Check a manifest, byte for byte as a provider would get it
    #[arg(long, value_name = "FILE", conflicts_with_all = AppFiles::IDS)]
    manifest: Option<PathBuf>,
    /// With --json, print the values of variables too, passwords included
    #[arg(long, conflicts_with = "manifest")]
    show_values: bool,
    /// Whose rules to apply: v0.13 or v0.14
    #[arg(long, value_name = "POLICY", default_value_t)]
    fred: FredPolicy,
}

pub(super) fn run(arguments: Arguments, invocation: &Invocation) -> Result<(), Failure> {
    let Arguments { files, manifest, show_values, fred } = arguments;
    let mut verdict = json!({"valid": true, "fredCompatibility": fred});
    let subject = match manifest {
        Some(file) => {
            verdict["metaHash"] = json!(check_manifest(&file, fred)?);
            input::label(&file)
        }
        None => {
            let source = Source::load(input::folder().request(&files)?.policy(fred));
            let loaded = source.loaded();
            verdict["valid"] = loaded.spec.is_some().into();
            verdict["spec"] = if show_values { loaded.spec_with_values() } else { loaded.spec_without_values() };
            verdict["findings"] = json!(loaded.findings);
            let spec = source.spec().map_err(|failure| Failure::from(failure).beside(verdict.clone()))?;
            let problems = spec.problems_at_start(fred);
            if !problems.is_empty() {
                verdict["valid"] = false.into();
                return Err(refusal(format!("{} cannot be deployed:", source.label()), problems).beside(verdict));
            }
            if !invocation.globals.json {
                output::show_remarks(&source.lesser_findings());
                print_origin(spec.origin());
            }
            source.label()
        }
    };
    invocation.print(&verdict, || format!("{subject} is valid under {}", fred.version()))
}

/// One file and no variable is what anyone would expect.
fn print_origin(Origin { files, variables, .. }: &Origin) {
    if files.len() > 1 || !variables.is_empty() {
        let lists = [("Files", files), ("Variables", variables)].into_iter().filter(|(_, names)| !names.is_empty());
        lists.for_each(|(kind, names)| output::say(format!("{kind} read: {}", names.join(", "))));
    }
}

fn check_manifest(file: &Path, fred: FredPolicy) -> Result<MetaHash, Failure> {
    let bytes = input::read(file, manifest::MAX_BYTES)?;
    let problems = manifest::validate(&bytes, fred);
    if problems.is_empty() {
        return Ok(MetaHash::of(&bytes));
    }
    Err(refusal(format!("a {} provider would reject {}:", fred.version(), input::label(file)), problems))
}

fn refusal(headline: String, problems: Vec<manifest::Problem>) -> Failure {
    let message = problems.iter().fold(headline, |text, problem| format!("{text}\n{problem}"));
    Failure::bad_input(message).detail("problems", problems)
}
