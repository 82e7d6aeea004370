//! Ready-made apps. Each is an ordinary Compose project, in the folder `templates`.

use purser_core::spec::AppName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Stands for the app's name in a template's files. A wallet's apps on one provider can share a network, so each
/// service has the app's name in its own.
const PLACEHOLDER: &str = "my-app";

/// A ready-made app.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[allow(
    missing_docs,
    reason = "each is the program of that name, and a comment would turn the schema's list into objects"
)]
pub enum Template {
    Wordpress,
    Ghost,
    Gitea,
    UptimeKuma,
    Vaultwarden,
    Miniflux,
    Postgres,
    StaticSite,
}

/// What a person who chooses a template is told.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TemplateCard {
    /// Which it is.
    pub template: Template,
    /// Its program's name.
    pub title: &'static str,
    /// What it is for.
    pub summary: &'static str,
    /// The images that it runs.
    pub images: Vec<&'static str>,
    /// What to do once it runs.
    pub first_step: &'static str,
    /// Whether the tests run it in real containers, with a stand-in for its image.
    pub has_run_in_containers: bool,
    /// Each file's path and text. The Compose file is first.
    #[serde(skip)]
    files: Vec<(&'static str, &'static str)>,
}

macro_rules! files {
    ($folder:literal $(, $more:literal)*) => {
        vec![
            ("compose.yaml", include_str!(concat!("../templates/", $folder, "/compose.yaml"))),
            $(($more, include_str!(concat!("../templates/", $folder, "/", $more)))),*
        ]
    };
}

const SET_UP_AT_ONCE: &str = "Open its address at once: whoever finishes the set-up there becomes its administrator.";

impl Template {
    /// Its description.
    pub fn card(self) -> TemplateCard {
        let (title, summary, first_step, files) = match self {
            Self::Wordpress => ("WordPress", "A website or blog, with MariaDB", SET_UP_AT_ONCE, files!("wordpress")),
            Self::Ghost => (
                "Ghost",
                "A blog and newsletter, with MySQL",
                "Open /ghost at its address at once: whoever finishes the set-up there becomes its owner.",
                files!("ghost"),
            ),
            Self::Gitea => ("Gitea", "Git hosting, with issues and reviews", SET_UP_AT_ONCE, files!("gitea")),
            Self::UptimeKuma => ("Uptime Kuma", "Monitors and status pages", SET_UP_AT_ONCE, files!("uptime-kuma")),
            Self::Vaultwarden => (
                "Vaultwarden",
                "A password manager for Bitwarden's apps",
                "Open /admin at its address with the secret ADMIN_TOKEN, and invite yourself. Nobody else can sign up.",
                files!("vaultwarden"),
            ),
            Self::Miniflux => (
                "Miniflux",
                "A feed reader, with PostgreSQL",
                "Log in as admin, with the secret ADMIN_PASSWORD.",
                files!("miniflux"),
            ),
            Self::Postgres => (
                "PostgreSQL",
                "A private database for your other apps",
                "Connect from another app on the same provider. The host is the service's name, the user and the \
                 database are app, and the password is the secret POSTGRES_PASSWORD.",
                files!("postgres"),
            ),
            Self::StaticSite => (
                "Static site",
                "A folder of pages, served by nginx",
                "Put your own pages in the template's folder `site`, and deploy again.",
                files!("static-site", "site/index.html"),
            ),
        };
        let lines = files.iter().take(1).flat_map(|(_, text)| text.lines());
        let images = lines.filter_map(|line| line.trim().strip_prefix("image: ")).collect();
        let has_run_in_containers = matches!(self, Self::Postgres | Self::StaticSite);
        TemplateCard { template: self, title, summary, images, first_step, has_run_in_containers, files }
    }

    /// Each file's path and text, for an app of this name. The Compose file is first.
    pub fn files(self, name: &AppName) -> Vec<(&'static str, String)> {
        self.card().files.into_iter().map(|(path, text)| (path, text.replace(PLACEHOLDER, name.as_str()))).collect()
    }
}

/// Writes a template's files into a folder: all of them or none. It replaces no file.
#[cfg(not(target_arch = "wasm32"))]
pub fn write_template_files(files: &[(&str, String)], folder: &std::path::Path) -> std::io::Result<()> {
    use std::{fs, io::Write};

    let mut made = Vec::new();
    let outcome = files.iter().try_for_each(|(path, text)| {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let mut file = fs::File::create_new(&path)?;
        made.push(path);
        file.write_all(text.as_bytes())
    });
    outcome.inspect_err(|_| made.iter().for_each(|path| _ = fs::remove_file(path)))
}
