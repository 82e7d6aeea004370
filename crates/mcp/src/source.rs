//! The app that `up` and `plan` are about: a spec in the arguments, or files under the working folder.

use purser_compose::{DEFAULT_SIZE, Request, load};
use purser_core::{
    Error, ErrorKind,
    spec::{AppName, AppSpec, Origin},
};
use purser_protocol::text::{clean, clean_to};
use serde_json::Value;

use crate::{
    arguments::{Kind, Parameter, invalid, optional},
    spec,
    toolbox::Context,
};

pub(crate) const PARAMETERS: &[Parameter] = &[
    optional(
        "file",
        Kind::Text,
        "A Docker Compose file, an app spec in JSON or YAML, or a folder with one. It must lie under the working folder, \
         which is searched if neither this nor `spec` is given.",
    ),
    optional("spec", Kind::Described(spec::schema_with_any_size), "The app itself, in place of a file."),
    optional("name", Kind::Text, "The app's name, of a-z, 0-9 and `-`. The default comes from the file or the image."),
    optional(
        "size",
        Kind::Text,
        "A size from browse_catalog, in place of the app's own. Without one, a running app keeps its sizes, and a new \
         service gets docker-nano or, if it keeps data, the cheapest size with disk.",
    ),
    optional(
        "env_file",
        Kind::Text,
        "A file with values for a Compose file's ${NAME}. The working folder's `.env` and the environment are never \
         read. Its values are never shown, so they cannot give a name, a domain, a count or a container's port.",
    ),
    optional("profiles", Kind::Texts, "Compose profiles to turn on."),
    optional(
        "pull",
        Kind::Flag,
        "Whether to update an app whose image's tag has moved, although nothing else changed.",
    ),
    optional(
        "fund",
        Kind::Text,
        "Credit to buy with a new lease, such as 5PWR. Without it the plan buys what is needed.",
    ),
];

pub(crate) struct Source {
    pub(crate) name: AppName,
    pub(crate) spec: AppSpec,
}

impl Source {
    pub(crate) async fn read(context: &Context<'_>) -> Result<Self, Error> {
        let name = context.arguments.text("name").map(str::parse).transpose()?;
        match context.arguments.get("spec") {
            Some(spec) => Self::given(context, spec.clone(), name),
            None => Self::on_disk(context, name).await,
        }
    }

    /// What only the person who approves a plan is told, since a plan itself goes back to the model.
    pub(crate) fn for_the_approver(spec: &AppSpec) -> Vec<String> {
        let line = |(service, image): (String, String)| {
            format!("With its variables filled in, the image of `{}` is {}.", clean(&service), clean_to(&image, 1024))
        };
        spec.withheld_image_names().into_iter().map(line).collect()
    }

    fn given(context: &Context<'_>, mut spec: Value, name: Option<AppName>) -> Result<Self, Error> {
        let arguments = &context.arguments;
        if let Some(other) = ["file", "env_file"].into_iter().find(|other| arguments.text(other).is_some()) {
            return Err(invalid(format!("`spec` stands in place of `{other}`")).hint("give one of them"));
        }
        let has_default_size = arguments.text("size").is_none() && spec["size"].is_null();
        if let Some(size) = arguments.text("size").or(has_default_size.then_some(DEFAULT_SIZE)) {
            spec["size"] = size.into();
        }
        let of_image = spec["image"].as_str().and_then(AppName::derive);
        let spec = AppSpec::from_value(spec)?;
        let spec = if has_default_size { spec.with_default_size() } else { spec };
        if let Some(name) = name.or_else(|| spec.name().cloned()) {
            return Ok(Self { name, spec });
        }
        let name = of_image.ok_or_else(|| invalid("this app has no name").hint("give it a `name`"))?;
        let mut origin = Origin::default();
        origin.provenance.guessed_name = Some(name.clone());
        Ok(Self { name, spec: spec.with_origin(origin) })
    }

    /// The request is handed no variables, so no file can see the process's.
    async fn on_disk(context: &Context<'_>, name: Option<AppName>) -> Result<Self, Error> {
        let arguments = &context.arguments;
        let profiles = arguments.get("profiles").and_then(Value::as_array).into_iter().flatten();
        let mut request = Request::new(context.folder).confined().withholding(".env");
        request = context.withheld().iter().fold(request, Request::withholding);
        request = arguments.text("file").into_iter().fold(request, Request::file);
        request = arguments.text("env_file").into_iter().fold(request, Request::env_file);
        request = arguments.text("size").into_iter().fold(request, Request::size);
        request = profiles.filter_map(Value::as_str).fold(request, Request::profile);
        request = name.into_iter().fold(request, Request::name);
        let loaded = tokio::task::spawn_blocking(move || load(&request).app()).await;
        let (name, spec) =
            loaded.map_err(|_| Error::new(ErrorKind::InvalidInput, "the app's files could not be read"))??;
        Ok(Self { name, spec })
    }
}
