//! What a host asks to have read.

use std::{borrow::Cow, collections::HashMap, fmt, path::PathBuf};

use purser_core::spec::AppName;
use purser_protocol::manifest::FredPolicy;
use serde_json::json;

/// Which files to read, and with what. Its `Debug` form shows no text and no variable.
#[derive(Clone)]
pub struct Request {
    pub(crate) folder: PathBuf,
    pub(crate) inputs: Vec<Input>,
    pub(crate) variables: HashMap<String, String>,
    pub(crate) env_files: Vec<PathBuf>,
    pub(crate) profiles: Vec<String>,
    pub(crate) is_confined: bool,
    pub(crate) withheld: Vec<PathBuf>,
    /// Those of the withheld files that may be read as an app's variables.
    pub(crate) shared_env_files: Vec<PathBuf>,
    pub(crate) name: Option<AppName>,
    pub(crate) size: Option<String>,
    pub(crate) policy: Option<FredPolicy>,
}

#[derive(Clone)]
pub(crate) enum Input {
    File(PathBuf),
    Text { label: String, text: String },
    Image { image: String, spec: String },
}

impl Request {
    /// Relative paths start at `folder`. Unless a file is named, it is searched for `purser.yaml`, `purser.yml`
    /// or `purser.json`, and then for Compose files as Docker searches. A `compose.purser.yaml` is read over them.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            inputs: Vec::new(),
            variables: HashMap::new(),
            env_files: Vec::new(),
            profiles: Vec::new(),
            is_confined: false,
            withheld: Vec::new(),
            shared_env_files: Vec::new(),
            name: None,
            size: None,
            policy: None,
        }
    }

    /// Names a Compose file, an app spec, or a folder to search. Further Compose files override earlier ones.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.inputs.push(Input::File(path.into()));
        self
    }

    /// Stands in for a file in the folder. Messages call it `label`, such as "standard input".
    pub fn text(mut self, label: impl Into<String>, text: impl Into<String>) -> Self {
        self.inputs.push(Input::Text { label: label.into(), text: text.into() });
        self
    }

    /// Stands in for the spec of one image that serves on one TCP port.
    pub fn image(mut self, image: impl Into<String>, port: u16) -> Self {
        let image = image.into();
        self.inputs.push(Input::Image { spec: json!({"image": image, "port": port}).to_string(), image });
        self
    }

    /// Variables that a Compose file may read, and that win over its `.env`. There are none by default.
    pub fn variables(mut self, variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.variables.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// A file of variables to read in place of `.env`. Further ones override earlier ones.
    pub fn env_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.env_files.push(path.into());
        self
    }

    /// Turns on a Compose profile, or all of them for `*`.
    pub fn profile(mut self, profile: impl Into<String>) -> Self {
        self.profiles.push(profile.into());
        self
    }

    /// Reads only regular files that lie under the folder once symbolic links are followed.
    ///
    /// The values in files of variables are then kept out of plans and errors, and out of every request that
    /// comes before approval. Such a variable is an error where that cannot be done, as in a domain.
    pub fn confined(self) -> Self {
        Self { is_confined: true, ..self }
    }

    /// Never reads this file, nor what is in this folder unless the request's own folder is.
    pub fn withholding(mut self, path: impl Into<PathBuf>) -> Self {
        self.withheld.push(path.into());
        self
    }

    /// Reads this file only as an app's variables, and without those that are purser's own settings.
    pub fn sharing_env_file(mut self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        self.shared_env_files.push(path.clone());
        self.withholding(path)
    }

    /// The rules for reading a file of variables.
    pub(crate) fn for_variables(&self) -> Cow<'_, Self> {
        if self.shared_env_files.is_empty() {
            return Cow::Borrowed(self);
        }
        let mut withheld = self.withheld.clone();
        withheld.retain(|path| !self.shared_env_files.contains(path));
        Cow::Owned(Self { withheld, is_confined: self.is_confined, ..Self::new(&self.folder) })
    }

    /// The app's name, whatever the file says.
    pub fn name(self, name: AppName) -> Self {
        Self { name: Some(name), ..self }
    }

    /// A size or SKU id in place of the app's. A service keeps its own.
    pub fn size(self, size: impl Into<String>) -> Self {
        Self { size: Some(size.into().trim().to_owned()), ..self }
    }

    /// Refuses what a provider under `policy` would not run.
    ///
    /// Without this, a Compose file is held to the rules that every provider has, and a spec is left to its plan.
    pub fn policy(self, policy: FredPolicy) -> Self {
        Self { policy: Some(policy), ..self }
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut request = f.debug_struct("Request");
        request.field("folder", &self.folder).field("is_confined", &self.is_confined).finish_non_exhaustive()
    }
}
