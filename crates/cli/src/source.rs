//! Where an app comes from: files, standard input, or `--image` and `--port`.

use std::{
    env,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use console::style;
use purser_compose::{Format, Loaded, Request};
use purser_core::{
    Error, ErrorKind,
    spec::{AppName, AppSpec, Finding, Position, Severity, SpecText},
};
use purser_protocol::{manifest::child_path, text::clean};
use serde_json::json;

use crate::{failure::Failure, output};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Arguments {
    #[command(flatten)]
    files: Files,
    /// Run this image, in place of a file
    #[arg(long, requires = "port", conflicts_with_all = Files::FLAGS)]
    image: Option<String>,
    /// The TCP port that --image serves on
    #[arg(long, requires = "image", conflicts_with_all = Files::FLAGS)]
    port: Option<u16>,
    /// The app's name [default: the file's `name`, else that of the file, its folder or the image]
    #[arg(long)]
    name: Option<AppName>,
    /// A size or SKU id from `purser catalog`, in place of the app's [default: the size that it runs on, else
    /// docker-nano or, for a service with data, the cheapest with disk]
    #[arg(long)]
    size: Option<String>,
}

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Files {
    /// A Compose file, an app spec, or - for standard input [default: purser.yaml, else compose.yaml and its like]
    file: Option<PathBuf>,
    /// A Compose file to put over those before it; may be repeated
    #[arg(long = "file", short = 'f', value_name = "FILE")]
    layers: Vec<PathBuf>,
    /// Turn on a Compose profile; may be repeated [default: COMPOSE_PROFILES]
    #[arg(long, value_name = "NAME")]
    profile: Vec<String>,
    /// Read Compose's variables from this file, in place of .env; may be repeated
    #[arg(long, value_name = "FILE")]
    env_file: Vec<PathBuf>,
}

/// An app as it was read, and how to read it again.
#[derive(Clone)]
pub(crate) struct Source {
    request: Request,
    loaded: Loaded,
}

impl Arguments {
    pub(crate) fn load(self) -> Result<(AppName, AppSpec, Source), Failure> {
        let request = self.files.request()?;
        let request =
            self.image.zip(self.port).into_iter().fold(request, |request, (image, port)| request.image(image, port));
        let request = self.name.into_iter().fold(request, Request::name);
        let source = Source::load(self.size.into_iter().fold(request, Request::size));
        let spec = source.spec()?;
        let nameless = || Failure::bad_input("this app has no name").hint("pass --name, or put a `name` in the file");
        Ok((source.loaded.name.clone().ok_or_else(nameless)?, spec, source))
    }
}

impl Files {
    pub(crate) const FLAGS: [&str; 4] = ["file", "layers", "profile", "env_file"];

    pub(crate) fn request(self) -> Result<Request, Failure> {
        let variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut request = Request::new("").variables(variables);
        for file in self.file.into_iter().chain(self.layers) {
            request = if is_stdin(&file) { request.text(label(&file), text(&file)?) } else { request.file(file) };
        }
        let request = self.profile.into_iter().fold(request, Request::profile);
        Ok(self.env_file.into_iter().fold(request, Request::env_file))
    }
}

impl Source {
    pub(crate) fn load(request: Request) -> Self {
        Self { loaded: purser_compose::load(&request), request }
    }

    /// The files as they are now.
    pub(crate) fn reread(&self) -> Self {
        Self::load(self.request.clone())
    }

    pub(crate) fn loaded(&self) -> &Loaded {
        &self.loaded
    }

    /// The first file, if it is one that an editor can open.
    pub(crate) fn editable(&self) -> Option<&Path> {
        self.loaded.file.as_deref().filter(|file| file.is_file())
    }

    pub(crate) fn label(&self) -> String {
        self.loaded.label.clone().unwrap_or_default()
    }

    /// Where there is none, no plan will show the lesser findings, so they are printed now.
    pub(crate) fn spec(&self) -> Result<AppSpec, Failure> {
        let loaded = &self.loaded;
        loaded.require_spec().cloned().map_err(|error| {
            self.print_findings();
            let failure = Failure::from(error);
            match loaded.format {
                Some(Format::Spec) => failure.detail("problems", &loaded.problems),
                _ => failure.detail("findings", &loaded.findings),
            }
        })
    }

    /// Prints all but the errors, which a failure lists.
    pub(crate) fn print_findings(&self) {
        let lines = Finding::summary(self.loaded.findings.iter().filter(|finding| finding.severity != Severity::Error));
        for (severity, line) in &lines {
            let label = style(format!("{severity}:")).for_stderr().bold();
            let label = match severity {
                Severity::Note => label.cyan(),
                Severity::Warning => label.yellow(),
                _ => label.red(),
            };
            output::say(format!("{label} {line}"));
        }
        if !lines.is_empty() {
            output::say("");
        }
    }

    /// Adds the places in the files that a flow's error is about.
    pub(crate) fn locate(&self, error: &Error, failure: Failure) -> Failure {
        let shown = |(file, Position { line, column })| format!("{file}:{line}:{column}: ");
        match error.kind() {
            ErrorKind::UnknownSize(size) | ErrorKind::AmbiguousSize(size, _) => match self.place_of_size(size) {
                Some(place) => failure.reworded(format!("{}{error}", shown(place))).detail("position", place.1),
                None => failure,
            },
            ErrorKind::InvalidManifest(problems) => {
                let lines = problems.iter().map(|problem| {
                    format!("\n{}{problem}", self.loaded.place(&problem.path).map(shown).unwrap_or_default())
                });
                let headline = error.to_string().lines().next().unwrap_or_default().to_owned();
                failure.reworded(lines.fold(headline, |text, line| text + &line))
            }
            _ => failure,
        }
    }

    fn place_of_size(&self, size: &str) -> Option<(&str, Position)> {
        let spec = json!(self.loaded.spec);
        let top = ["skuUuid", "sku_uuid", "size", "storage"].map(|key| (key.to_owned(), &spec[key]));
        let services = spec["services"].as_object().into_iter().flatten();
        let own = services.map(|(name, service)| (child_path(&child_path("services", name), "size"), &service["size"]));
        let (path, _) =
            top.into_iter().chain(own).find(|(_, value)| value.as_str().map(clean).as_deref() == Some(size))?;
        self.loaded.place(&path)
    }
}

fn text(file: &Path) -> Result<String, Failure> {
    String::from_utf8(read(file, SpecText::MAX_BYTES)?)
        .map_err(|_| Failure::bad_input(format!("{} is not UTF-8 text", label(file))).hint("save it again as UTF-8"))
}

/// The bytes of a file, or of standard input for `-`.
pub(crate) fn read(file: &Path, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let reader: io::Result<Box<dyn Read>> =
        if is_stdin(file) { Ok(Box::new(io::stdin())) } else { File::open(file).map(|file| Box::new(file) as _) };
    reader.and_then(|reader| reader.take(limit as u64 + 1).read_to_end(&mut bytes)).map_err(|error| {
        Failure::bad_input(format!("cannot read {}: {error}", label(file))).hint("give the path of a file")
    })?;
    if bytes.len() > limit {
        return Err(Failure::bad_input(format!("{} is over {limit} bytes", label(file))).hint("make it smaller"));
    }
    Ok(bytes)
}

fn is_stdin(file: &Path) -> bool {
    file == Path::new("-")
}

pub(crate) fn label(file: &Path) -> String {
    if is_stdin(file) { "standard input".to_owned() } else { output::path(file) }
}
