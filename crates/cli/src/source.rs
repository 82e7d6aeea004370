//! Where a spec comes from: a file, standard input, or `--image` and `--port`.

use std::{
    env,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use purser_core::{
    Error, ErrorKind,
    spec::{AppName, AppSpec, Position, SpecError, SpecText},
};
use purser_protocol::{manifest::child_path, text::clean};
use serde_json::json;

use crate::{failure::Failure, output};

const DEFAULT_SIZE: &str = "docker-nano";
const USUAL_FILES: [&str; 3] = ["purser.yaml", "purser.yml", "purser.json"];

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Arguments {
    /// An app spec in JSON or YAML, or - for standard input [default: purser.yaml, purser.yml or purser.json]
    #[arg(conflicts_with_all = ["image", "port"])]
    file: Option<PathBuf>,
    /// Run this image, in place of a file
    #[arg(long, requires = "port")]
    image: Option<String>,
    /// The TCP port that --image serves on
    #[arg(long, requires = "image")]
    port: Option<u16>,
    /// The app's name [default: the spec's `name`, else that of the file or image]
    #[arg(long)]
    name: Option<AppName>,
    /// A size or SKU id from `purser catalog`, in place of the spec's [default: docker-nano]
    #[arg(long)]
    size: Option<String>,
}

/// A spec's text, and what to call it in a message.
#[derive(Clone)]
pub(crate) struct Source {
    file: Option<PathBuf>,
    size: Option<String>,
    text: SpecText,
}

impl Arguments {
    pub(crate) fn load(self) -> Result<(AppName, AppSpec, Source), Failure> {
        let source = match &self.image {
            Some(image) => Source::parse(&json!({"image": image, "port": self.port}).to_string(), None, self.size)?,
            None => Source::read(self.file, self.size)?,
        };
        let spec = source.spec()?;
        let derived = || AppName::derive(&self.image.or_else(|| source.stem())?);
        let name = self.name.or_else(|| spec.name().cloned()).or_else(derived);
        let nameless = || Failure::bad_input("this app has no name").hint("pass --name, or put a `name` in the spec");
        Ok((name.ok_or_else(nameless)?, spec, source))
    }
}

impl Source {
    pub(crate) fn read(file: Option<PathBuf>, size: Option<String>) -> Result<Self, Failure> {
        let file = file.map_or_else(usual_file, Ok)?;
        let text = String::from_utf8(read(&file, SpecText::MAX_BYTES)?).map_err(|_| {
            Failure::bad_input(format!("{} is not UTF-8 text", label(&file))).hint("save it again as UTF-8")
        })?;
        Self::parse(&text, Some(file), size)
    }

    fn parse(text: &str, file: Option<PathBuf>, size: Option<String>) -> Result<Self, Failure> {
        let mut text = SpecText::parse(text).map_err(|error| refused(file.as_deref(), &error))?;
        match &size {
            Some(size) => text.set_size(size.trim()),
            None => text.default_size(DEFAULT_SIZE),
        }
        Ok(Self { file, size, text })
    }

    /// The file as it is now.
    pub(crate) fn reread(&self) -> Result<Self, Failure> {
        Self::read(self.file.clone(), self.size.clone())
    }

    /// The file, if it is one that an editor can open.
    pub(crate) fn editable(&self) -> Option<&Path> {
        self.file.as_deref().filter(|file| !is_stdin(file) && file.is_file())
    }

    pub(crate) fn text(&self) -> &SpecText {
        &self.text
    }

    pub(crate) fn label(&self) -> String {
        self.file.as_deref().map(label).unwrap_or_default()
    }

    pub(crate) fn spec(&self) -> Result<AppSpec, Failure> {
        self.text.spec().map_err(|error| self.refused(&error))
    }

    pub(crate) fn refused(&self, error: &SpecError) -> Failure {
        refused(self.file.as_deref(), error)
    }

    /// A file with one of the usual names takes its folder's.
    fn stem(&self) -> Option<String> {
        let file = std::path::absolute(self.editable()?).ok()?;
        let stem = file.file_stem().filter(|stem| *stem != "purser").or_else(|| file.parent()?.file_name())?;
        Some(stem.to_str()?.to_owned())
    }

    /// Adds the places in the text that a flow's error is about.
    pub(crate) fn locate(&self, error: &Error, failure: Failure) -> Failure {
        let place = |position: Position| Some(format!("{}: ", place(self.file.as_deref()?, position)));
        match error.kind() {
            ErrorKind::UnknownSize(size) | ErrorKind::AmbiguousSize(size, _) => {
                let position = self.position_of_size(size).filter(|_| self.file.is_some());
                let Some(position) = position else { return failure };
                failure.reworded(format!("{}{error}", place(position).unwrap_or_default())).detail("position", position)
            }
            ErrorKind::InvalidManifest(problems) => {
                let lines = problems.iter().map(|problem| {
                    format!("\n{}{problem}", self.text.position(&problem.path).and_then(place).unwrap_or_default())
                });
                let headline = error.to_string().lines().next().unwrap_or_default().to_owned();
                failure.reworded(lines.fold(headline, |text, line| text + &line))
            }
            _ => failure,
        }
    }

    fn position_of_size(&self, size: &str) -> Option<Position> {
        let spec = json!(self.text.spec().ok()?);
        let top = ["skuUuid", "sku_uuid", "size", "storage"].map(|key| (key.to_owned(), &spec[key]));
        let services = spec["services"].as_object().into_iter().flatten();
        let own = services.map(|(name, service)| (child_path(&child_path("services", name), "size"), &service["size"]));
        let (path, _) =
            top.into_iter().chain(own).find(|(_, value)| value.as_str().map(clean).as_deref() == Some(size))?;
        self.text.position(&path)
    }
}

fn usual_file() -> Result<PathBuf, Failure> {
    match USUAL_FILES.into_iter().filter(|name| Path::new(name).exists()).collect::<Vec<_>>()[..] {
        [name] => Ok(name.into()),
        [] => {
            let folder = output::path(&env::current_dir().unwrap_or_default());
            Err(Failure::bad_input(format!("no file was named, and {folder} has none of {}", USUAL_FILES.join(", ")))
                .hint("name a spec file, or deploy one image with --image and --port"))
        }
        ref several => Err(Failure::bad_input(format!("this folder has {}", several.join(" and "))).hint("name one")),
    }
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

fn place(file: &Path, Position { line, column }: Position) -> String {
    format!("{}:{line}:{column}", label(file))
}

fn refused(file: Option<&Path>, error: &SpecError) -> Failure {
    let mut lines = vec![match file {
        Some(file) => format!("{} is not a valid spec:", label(file)),
        None => "the arguments do not make a valid spec:".to_owned(),
    }];
    for mut problem in error.problems().iter().cloned() {
        let place = file.zip(problem.position.take()).map(|(file, position)| format!("{}: ", place(file, position)));
        lines.push(format!("{}{problem}", place.unwrap_or_default()));
    }
    Failure::bad_input(lines.join("\n")).detail("problems", error.problems())
}
