//! Changing a spec between one plan and the next.

use std::path::Path;

use indexmap::IndexMap;
use purser_core::{Verdict, spec::AppSpec};
use purser_operations::{Draft, Source, text::size_choice};
use purser_protocol::{
    manifest::{self, FredPolicy},
    text::clean,
};
use serde_json::json;
use tokio::process::Command;

use super::{Terminal, ask};
use crate::{failure::Failure, output, variables};

const DEFAULT_EDITOR: &str = if cfg!(windows) { "notepad" } else { "vi" };

impl Terminal<'_> {
    /// Lets the person make one change. With none, or one that is refused, the plan stands.
    pub(super) async fn edit(&self) -> Option<Verdict> {
        let Some(mut draft) = self.source.get() else {
            output::say("This plan cannot be edited here. Decline it, and ask the agent for another.");
            return None;
        };
        let file = draft.source.as_ref().filter(|source| source.editable().is_some()).map(Source::label);
        let (question, words): (_, &[_]) = match file {
            Some(_) => ("Change the [s]ize, a [v]ariable or the [f]ile? ", &["size", "variable", "file"]),
            None => ("Change the [s]ize or a [v]ariable? ", &["size", "variable"]),
        };
        let what = self.choose(question, words).await?;
        let edited = match what {
            "size" => resize(&mut draft, self).await,
            "variable" => set_variable(&mut draft, self).await,
            _ => edit_file(&mut draft).await,
        };
        let verdict = edited.inspect_err(Failure::print).ok()??;
        if let Some(file) = file
            && what != "file"
        {
            output::say(format!("This change is for this deploy only: {file} stays as it is."));
        }
        self.source.set(draft);
        Some(verdict)
    }
}

async fn resize(draft: &mut Draft, terminal: &Terminal<'_>) -> Result<Option<Verdict>, Failure> {
    let skus = terminal.purser.catalog().await?.skus;
    let choices: Vec<_> = skus.iter().map(|sku| size_choice(sku, &terminal.purser.network().denoms)).collect();
    let Some(index) = terminal.pick("Which size? ", &choices).await else { return Ok(None) };
    let mut document = json!(draft.spec);
    if let Some(keys) = document.as_object_mut() {
        keys.retain(|key, _| !matches!(key.as_str(), "skuUuid" | "sku_uuid" | "provider_uuid"));
        keys.insert("size".to_owned(), json!(skus[index].name));
        keys.insert("providerUuid".to_owned(), json!(skus[index].provider_uuid));
    }
    let origin = draft.spec.origin().clone();
    let spec = AppSpec::from_value(document).map_err(|error| Failure::bad_input(error.to_string()))?;
    draft.spec = spec.with_origin(origin);
    Ok(Some(Verdict::ReplaceSpec(Box::new(draft.spec.clone()))))
}

async fn set_variable(draft: &mut Draft, terminal: &Terminal<'_>) -> Result<Option<Verdict>, Failure> {
    let mut service = None;
    if let Some(services) = json!(draft.spec)["services"].as_object() {
        let names: Vec<_> = services.keys().collect();
        let choices: Vec<_> = names.iter().map(|name| clean(name)).collect();
        let Some(index) = terminal.pick("Of which service? ", &choices).await else { return Ok(None) };
        service = Some(names[index].clone());
    }
    let Some(answer) = terminal.ask("NAME=value, or NAME alone to type its value unseen: ").await else {
        return Ok(None);
    };
    let (name, value) = match answer.split_once('=') {
        Some((name, value)) => (name.trim(), value.to_owned()),
        None if answer.is_empty() => return Ok(None),
        None => {
            let Ok(value) = ask::secret("Value: ") else { return Ok(None) };
            (answer.as_str(), secrecy::ExposeSecret::expose_secret(&value).to_owned())
        }
    };
    let env = IndexMap::from([(name.to_owned(), value)]);
    let spec = draft.spec.with_env(service.as_deref(), &env).map_err(|error| Failure::bad_input(error.to_string()))?;
    // This prompt cannot take a variable away again.
    let problems = |spec: &AppSpec| manifest::validate(spec.manifest_json(None).as_bytes(), FredPolicy::default());
    let before = problems(&draft.spec);
    if let Some(problem) = problems(&spec).into_iter().find(|problem| !before.contains(problem)) {
        return Err(Failure::bad_input(problem.to_string()));
    }
    draft.spec = spec;
    Ok(Some(Verdict::EditEnv { service, env }))
}

async fn edit_file(draft: &mut Draft) -> Result<Option<Verdict>, Failure> {
    let Some(source) = &draft.source else { return Ok(None) };
    let Some(file) = source.editable() else { return Ok(None) };
    open_editor(file).await?;
    let source = source.reread();
    let spec = source.spec()?;
    if spec.name() != draft.spec.name() {
        output::warn("the app keeps the name that this command started with; run it again to use the new one");
    }
    *draft = Draft { spec, source: Some(source) };
    Ok(Some(Verdict::ReplaceSpec(Box::new(draft.spec.clone()))))
}

async fn open_editor(file: &Path) -> Result<(), Failure> {
    let editor = variables::text("VISUAL")?.or(variables::text("EDITOR")?).unwrap_or_else(|| DEFAULT_EDITOR.to_owned());
    let failed = |cause: String| {
        Failure::bad_input(format!("the editor `{}` {cause}", clean(&editor))).hint("set EDITOR to one that works")
    };
    let words = shlex::split(&editor).unwrap_or_default();
    let (program, arguments) = words.split_first().ok_or_else(|| failed("is not a command".to_owned()))?;
    // A whole path cannot be taken for an option, and standard output is kept for data.
    let file = std::path::absolute(file).map_err(|error| failed(format!("cannot be given the file: {error}")))?;
    let mut command = Command::new(program);
    command.args(arguments).arg(file).stdout(std::io::stderr());
    for name in crate::wiring::SECRET_VARIABLES {
        command.env_remove(name);
    }
    match command.status().await {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(failed(format!("ended with {status}"))),
        Err(error) => Err(failed(format!("did not start: {error}"))),
    }
}
