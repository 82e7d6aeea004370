//! The text of a first `compose.purser.yaml`.

use purser_compose::Suggestions;
use purser_core::{SecretSource, spec::AppName};
use serde_json::json;

const HEAD: &str = "\
# What differs on the Manifest Network. purser reads this over your Compose file, in place of
# compose.override.yaml. Docker does not read it. It holds no secret, so commit it.

# `purser up` updates the wallet's app of this name, so give each project a name of its own.
";

const SETTINGS: &str = "  \
  # size: docker-small          # `purser catalog` lists the sizes. Without one, the plan chooses
  # domain: app.example.com
";

const ABOUT_SECRETS: &str = "    # Each is `generate` or `ask`. It lives with the app, and is used as ${NAME}";

const SAMPLE_SERVICES: &str = "\
# services:
#   web:
#     environment: {MODE: production}
";

pub(super) fn contents(name: &AppName, is_guess: bool, registry: Option<&str>, suggestions: &Suggestions) -> String {
    let comment = if is_guess { "# " } else { "" };
    let mut text = format!("{HEAD}{comment}name: \"{name}\"\n\nx-purser:\n");
    text += &match registry {
        Some(registry) => format!("  registry: {}\n", json!(registry)),
        None => "  # registry: ghcr.io/me/app    # Where builds are pushed. Anyone can pull them\n".to_owned(),
    };
    text += SETTINGS;
    if let Some(service) = &suggestions.address_service {
        text += &format!("  service: {}    # The one that ${{PURSER_URL}} leads to\n", json!(service));
    }
    text += &secrets(suggestions);
    text += "\n# Change a service for the provider alone. ${PURSER_URL} is the app's own address.\n";
    text + &services(suggestions)
}

fn secrets(suggestions: &Suggestions) -> String {
    if suggestions.secrets.is_empty() {
        return format!("  # secrets: {{SECRET_KEY: generate}}{ABOUT_SECRETS}\n");
    }
    let mut text = format!("  secrets:{ABOUT_SECRETS}\n");
    for (name, source) in &suggestions.secrets {
        text += &format!("    {name}: {}\n", if *source == SecretSource::Generate { "generate" } else { "ask" });
    }
    text
}

fn services(suggestions: &Suggestions) -> String {
    if suggestions.environments.is_empty() {
        return SAMPLE_SERVICES.to_owned();
    }
    let mut text = "services:\n".to_owned();
    for (service, variables) in &suggestions.environments {
        text += &format!("  {}:\n    environment:\n", key(service));
        variables.iter().for_each(|(name, value)| text += &format!("      {}: {}\n", key(name), json!(value)));
    }
    text
}

/// In quotes, unless it is plainly a word.
fn key(name: &str) -> String {
    let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        && !name.eq_ignore_ascii_case("null");
    if is_word { name.to_owned() } else { json!(name).to_string() }
}
