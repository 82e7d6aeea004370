//! Where an app comes from: files, a spec, a template, or an image and a port.

use std::path::PathBuf;

use purser_core::{
    Error,
    spec::{AppName, AppSpec, Origin},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{OneOrMany, app::app_of_folder, one_or_many, spec_schema};
use crate::{Argument, Context, Failure, Template};

/// The files that describe an app.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[group(skip)]
#[serde(default)]
pub struct AppFiles {
    /// A Compose file, an app spec, a Fred manifest, or a folder with one. The default is the working folder's
    /// purser.yaml, else its compose.yaml
    pub(crate) file: Option<PathBuf>,
    /// Compose files, each put over those before it
    #[arg(long = "file", short = 'f', value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    /// Compose profiles to turn on
    #[arg(long = "profile", value_name = "NAME")]
    pub(crate) profiles: Vec<String>,
    /// Files with values for a Compose file's ${NAME}, in place of .env
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) env_file: Vec<PathBuf>,
}

impl AppFiles {
    /// The ids of these arguments, for one that cannot be given with them.
    pub const IDS: [&str; 4] = ["file", "files", "profiles", "env_file"];

    fn is_empty(&self) -> bool {
        self.file.is_none() && self.files.is_empty() && self.profiles.is_empty() && self.env_file.is_empty()
    }
}

#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[group(skip)]
#[serde(default)]
pub(crate) struct AppSource {
    #[command(flatten)]
    #[serde(flatten)]
    files: AppFiles,
    /// The app itself, in place of a file
    #[arg(skip)]
    #[schemars(schema_with = "spec_schema")]
    spec: Option<Value>,
    /// A public image to run, in place of a file
    #[arg(long)]
    image: Option<String>,
    /// The TCP port that the image serves on
    #[arg(long)]
    port: Option<u16>,
    /// A ready-made app to run, in place of a file. It needs a name
    #[arg(long)]
    template: Option<Template>,
    /// The app's name. The default is the file's `name`, else that of the file, its folder or the image
    #[arg(long)]
    pub(crate) name: Option<String>,
    /// A size or SKU id from the catalog, in place of the app's. Without one, a running app keeps its sizes, and a new
    /// service gets docker-nano or, if it keeps data, the cheapest size with disk
    #[arg(long)]
    size: Option<String>,
}

/// What describes a closed app, for an operation whose first argument is the app's name.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[group(skip)]
#[serde(default)]
pub(crate) struct ClosedAppSource {
    /// For a closed app's backup: its Compose files or spec, if they are not the working folder's own
    #[arg(long = "file", short = 'f', value_name = "FILE")]
    files: Vec<PathBuf>,
    /// For a closed app's backup: Compose profiles to turn on
    #[arg(long = "profile", value_name = "NAME")]
    profiles: Vec<String>,
    /// For a closed app's backup: files with values for a Compose file's ${NAME}, in place of .env
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    env_file: Vec<PathBuf>,
    /// For a closed app's backup: the app itself, in place of a file
    #[arg(skip)]
    #[schemars(schema_with = "spec_schema")]
    spec: Option<Value>,
    /// For a closed app's backup: a size or SKU id from the catalog, in place of the app's
    #[arg(long)]
    size: Option<String>,
}

impl ClosedAppSource {
    /// `None` if nothing was given, and the working folder does not have this app.
    pub(crate) async fn of_app(&self, name: &AppName, context: &Context<'_>) -> Option<AppSource> {
        let is_given = self.spec.is_some() || !self.files.is_empty();
        if !is_given && app_of_folder(context).await.ok()? != *name {
            return None;
        }
        let (profiles, env_file) = (self.profiles.clone(), self.env_file.clone());
        Some(AppSource {
            files: AppFiles { file: None, files: self.files.clone(), profiles, env_file },
            spec: self.spec.clone(),
            name: is_given.then(|| name.to_string()),
            size: self.size.clone(),
            ..AppSource::default()
        })
    }
}

/// An app that is ready to be planned.
pub(crate) struct DescribedApp {
    pub(crate) name: AppName,
    pub(crate) spec: AppSpec,
    /// What only the person who approves a plan is told. A plan itself may go back to a model.
    pub(crate) for_the_approver: Vec<String>,
}

impl AppSource {
    pub(crate) async fn read(&self, context: &Context<'_>) -> Result<DescribedApp, Failure> {
        let name = self.name.as_deref().map(str::parse::<AppName>).transpose().map_err(Error::from)?;
        let size = self.size.as_deref().map(str::trim);
        match (self.inline_spec(context)?, self.template) {
            (Some(spec), _) => from_spec(&spec, name, size, context),
            (None, Some(template)) => from_template(template, name, size, context).await,
            (None, None) => from_files(&self.files, name, size, context).await,
        }
    }

    fn inline_spec(&self, context: &Context<'_>) -> Result<Option<Value>, Failure> {
        let argument = |name| context.dialect.argument(&Argument::named(name));
        let of_image = match (&self.image, self.port) {
            (Some(image), Some(port)) => Some(json!({"image": image, "port": port})),
            (Some(_), None) => {
                let hint = format!("pass {}, the TCP port that it serves on", argument("port"));
                return Err(Failure::bad_input("an image needs a port").hint(hint));
            }
            (None, Some(_)) => {
                let hint = format!("pass {} too, or state the port in the app's file", argument("image"));
                return Err(Failure::bad_input("a port needs an image").hint(hint));
            }
            (None, None) => None,
        };
        let given = [self.spec.is_some(), of_image.is_some(), !self.files.is_empty(), self.template.is_some()];
        if given.into_iter().filter(|&is_given| is_given).count() > 1 {
            return Err(Failure::bad_input("the app is described twice")
                .hint("give only one of: files, a spec, an image, a template"));
        }
        Ok(self.spec.clone().or(of_image))
    }
}

fn from_spec(
    document: &Value,
    name: Option<AppName>,
    size: Option<&str>,
    context: &Context<'_>,
) -> Result<DescribedApp, Failure> {
    let mut spec = AppSpec::from_spec_or_manifest(document, size).map_err(Error::from)?;
    let name = match name.or_else(|| spec.name().cloned()) {
        Some(name) => name,
        None => {
            let guess = document["image"].as_str().and_then(AppName::derive).ok_or_else(|| nameless(context))?;
            let mut origin = Origin::default();
            origin.provenance.guessed_name = Some(guess.clone());
            spec = spec.with_origin(origin);
            guess
        }
    };
    #[cfg(not(target_arch = "wasm32"))]
    if context.folder.is_some_and(|folder| !folder.is_persons_own()) {
        let mut origin = spec.origin().clone();
        origin.provenance.is_confined = true;
        spec = spec.with_origin(origin);
    }
    #[cfg(not(target_arch = "wasm32"))]
    context.source.set(crate::Draft { spec: spec.clone(), source: None });
    Ok(DescribedApp { name, spec, for_the_approver: Vec::new() })
}

#[cfg(not(target_arch = "wasm32"))]
async fn from_files(
    files: &AppFiles,
    name: Option<AppName>,
    size: Option<&str>,
    context: &Context<'_>,
) -> Result<DescribedApp, Failure> {
    use purser_compose::Request;
    use purser_protocol::text::{clean, clean_to};

    let folder = context.folder.ok_or_else(|| no_files(context))?;
    let request = name.into_iter().fold(folder.request(files)?, Request::name);
    let source = crate::Source::load_aside(size.into_iter().fold(request, Request::size)).await?;
    let spec = source.spec()?;
    let name = source.name().cloned().ok_or_else(|| nameless(context))?;
    let images = spec.withheld_image_names().into_iter().map(|(service, image)| {
        format!("With its variables filled in, the image of `{}` is {}.", clean(&service), clean_to(&image, 1024))
    });
    let for_the_approver = images.chain(folder.warning.clone()).collect();
    context.source.set(crate::Draft { spec: spec.clone(), source: Some(source) });
    Ok(DescribedApp { name, spec, for_the_approver })
}

#[cfg(target_arch = "wasm32")]
async fn from_files(
    _: &AppFiles,
    _: Option<AppName>,
    _: Option<&str>,
    context: &Context<'_>,
) -> Result<DescribedApp, Failure> {
    Err(no_files(context))
}

/// A template has no project of its own by which to tell it from a running app, so its name is never guessed.
#[cfg(not(target_arch = "wasm32"))]
async fn from_template(
    template: Template,
    name: Option<AppName>,
    size: Option<&str>,
    context: &Context<'_>,
) -> Result<DescribedApp, Failure> {
    use purser_compose::Request;

    let name = name.ok_or_else(|| {
        let hint = format!("pass {}", context.dialect.argument(&Argument::named("name")));
        Failure::bad_input("an app that is made from a template needs a name").hint(hint)
    })?;
    let unwritten = |error: std::io::Error| {
        Failure::bad_input(format!("cannot write the template to a temporary folder: {error}"))
            .hint("check TMPDIR and the free space")
    };
    let folder = tempfile::tempdir().map_err(unwritten)?;
    // A plan names its files, and these must not be taken for the working folder's own.
    let place = format!("templates/{}", json!(template).as_str().unwrap_or_default());
    crate::write_template_files(&template.files(&name), &folder.path().join(&place)).map_err(unwritten)?;
    let request = Request::new(folder.path()).confined().file(place).name(name.clone());
    let request = size.into_iter().fold(request, Request::size);
    let spec = crate::Source::load_aside(request).await?.spec()?;
    context.source.set(crate::Draft { spec: spec.clone(), source: None });
    Ok(DescribedApp { name, spec, for_the_approver: Vec::new() })
}

#[cfg(target_arch = "wasm32")]
async fn from_template(
    _: Template,
    _: Option<AppName>,
    _: Option<&str>,
    context: &Context<'_>,
) -> Result<DescribedApp, Failure> {
    Err(no_files(context))
}

fn no_files(context: &Context<'_>) -> Failure {
    let spec = context.dialect.argument(&Argument::named("spec"));
    Failure::bad_input("no files can be read here").hint(format!("pass the app as {spec}"))
}

fn nameless(context: &Context<'_>) -> Failure {
    let name = context.dialect.argument(&Argument::named("name"));
    Failure::bad_input("this app has no name").hint(format!("pass {name}, or give the app a `name` of its own"))
}

impl Context<'_> {
    /// A deploy's error, with the places in the app's files that it is about.
    pub(crate) fn locate(&self, error: Error) -> Failure {
        #[cfg(not(target_arch = "wasm32"))]
        if let Some(source) = self.source.get().and_then(|draft| draft.source) {
            return source.locate(error.into());
        }
        error.into()
    }
}
