//! The secrets and addresses that a project seems to have, for a first `compose.purser.yaml`.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use purser_core::{
    SecretName, SecretSource,
    spec::{HOST_VARIABLE, URL_VARIABLE, mark_of, marked_names},
};
use purser_protocol::secrets::marks_as_secret;

use super::{
    addresses::words_of,
    localhost,
    secrets::{declared, names_used_by, spells_out},
    service::Service,
    stack::Stack,
};
use crate::{import::Import, variables::sounds_secret};

/// The words of a name whose value an app makes up for itself. Any other word, such as `STRIPE`, names who issued it.
const WORDS_OF_OWN_SECRETS: &str =
    "SECRET KEY BASE SALT APP DJANGO FLASK RAILS JWT SESSION COOKIE CSRF AUTH NEXTAUTH SIGNING";
/// A shorter value is a setting, such as `SORT_KEY=name`.
const SHORTEST_ISSUED_SECRET: usize = 6;

/// What to write in a project's first `compose.purser.yaml`. It holds no variable's value.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Suggestions {
    pub secrets: IndexMap<SecretName, SecretSource>,
    /// The `environment` to add to each service, which has its name in the file.
    pub environments: IndexMap<String, IndexMap<String, String>>,
    /// The service that the address leads to, where several are public.
    pub address_service: Option<String>,
    /// The env files that services name and that hold secrets, and so are unlikely to be committed.
    pub files_for_other_machines: BTreeSet<String>,
    /// What a person must still do, in sentences that are safe to print.
    pub left_to_do: Vec<String>,
}

/// The services must have been read with every likely secret as a mark.
pub(super) fn of(stack: &Stack, services: &[Service]) -> Suggestions {
    let mut suggestions = Suggestions::default();
    suggest_secrets(stack, services, &mut suggestions);
    suggest_addresses(stack, services, &mut suggestions);
    suggestions
}

fn suggest_secrets(stack: &Stack, services: &[Service], suggestions: &mut Suggestions) {
    let import = stack.root.import;
    let already_declared = declared(&stack.root);
    let names = names_used_by(services);
    let of_databases = names_used_by(services.iter().filter(|service| service.is_database));
    for name in names.iter().filter_map(|name| name.parse::<SecretName>().ok()) {
        let values = local_values(import, name.as_str());
        let is_own = of_databases.contains(name.as_str()) || is_own_secret(name.as_str());
        let is_issued = |value: &String| {
            value.len() >= SHORTEST_ISSUED_SECRET && !value.starts_with(['/', '.']) && marks_as_secret("KEY", value)
        };
        let is_alias = values.iter().any(|value| marked_names(value).next().is_some());
        if already_declared.contains_key(&name) || is_alias || !(is_own || values.iter().any(is_issued)) {
            continue;
        }
        let obstacle = if import.supplied.is_misplaced(name.as_str()) {
            Some("it is used in a build, or elsewhere outside a container".to_owned())
        } else if import.supplied.ignored_values(name.as_str()).len() > 1 {
            Some("env files give it different values; give each a name of its own".to_owned())
        } else {
            let copy = services.iter().find(|service| spells_out(service, &values));
            copy.map(|copy| format!("`{}` has its value written out; write `${{{name}}}` there", copy.member.name))
        };
        if let Some(obstacle) = obstacle {
            suggestions.left_to_do.push(format!("`{name}` is not listed as a secret, because {obstacle}"));
            continue;
        }
        // Two names for one password must stay equal, which two generated values would not.
        let has_twin =
            names.iter().any(|other| other != name.as_str() && !local_values(import, other).is_disjoint(&values));
        let source = if is_own && !has_twin { SecretSource::Generate } else { SecretSource::Ask };
        suggestions.secrets.insert(name, source);
    }

    for service in services {
        for (name, (value, from)) in &service.environment {
            // Another machine's env file need not have the line, so the service is given the secret by name.
            let alias = marked_names(value).next().filter(|marked| *value == mark_of(marked));
            if let Some(secret) =
                alias.filter(|marked| from.key != "environment" && suggestions.secrets.contains_key(*marked))
            {
                set_variable(suggestions, service, name, format!("${{{secret}}}"));
                suggestions.files_for_other_machines.insert(from.get("path").as_ref().unwrap_or(from).written());
            }
            let is_written_out =
                from.key == "environment" && from.value.scalars().iter().any(|scalar| scalar.written.is_none());
            if is_written_out
                && sounds_secret(name)
                && marks_as_secret(name, value)
                && !value.is_empty()
                && !value.starts_with('/')
            {
                suggestions.left_to_do.push(format!(
                    "`{name}` of `{}` is written in the Compose file; to keep it secret, write `${{{name}}}` wherever \
                     its value stands, and list it under `x-purser.secrets`",
                    service.member.name
                ));
            }
        }
    }
}

fn local_values(import: &Import, name: &str) -> BTreeSet<String> {
    import.supplied.development_values(name, import.request.variables.get(name))
}

/// Laravel's `APP_KEY` has a form of its own, so a name must say `SECRET` or `SALT` too.
fn is_own_secret(name: &str) -> bool {
    let words = words_of(name);
    words.iter().all(|word| WORDS_OF_OWN_SECRETS.split(' ').any(|known| known == word))
        && words.iter().any(|word| word == "SECRET" || word == "SALT")
}

fn suggest_addresses(stack: &Stack, services: &[Service], suggestions: &mut Suggestions) {
    let mut target: Option<&Service> = None;
    for service in services {
        for (name, (value, _)) in &service.environment {
            let Some((public, path)) = localhost::page_of_public_service(name, value, services) else { continue };
            // An app has one address, and a path that is not plain may hold a secret.
            let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte));
            if is_plain && target.get_or_insert(public).member.name == public.member.name {
                set_variable(suggestions, service, name, format!("${{{URL_VARIABLE}}}{path}"));
            }
        }
    }
    for service in services {
        let lists_only_this_machine = |value: &str| {
            let mut hosts = value.split([',', ' ']).filter(|host| !host.is_empty());
            value.contains("localhost")
                && hosts.all(|host| ["localhost", "127.0.0.1", "[::1]", "0.0.0.0"].contains(&host))
        };
        for (name, (value, _)) in &service.environment {
            if name.ends_with("ALLOWED_HOSTS") && lists_only_this_machine(value) {
                let separator = if value.contains(' ') && !value.contains(',') { ' ' } else { ',' };
                let mut public = services.iter().filter(|service| service.ports.has_https);
                target = target.or(public.next().filter(|_| public.next().is_none()));
                if target.is_some() {
                    set_variable(suggestions, service, name, format!("${{{HOST_VARIABLE}}}{separator}{value}"));
                }
            }
        }
    }
    let is_ambiguous = services.iter().filter(|service| service.ports.has_https).count() > 1;
    let is_chosen = stack.root.get("x-purser").is_some_and(|settings| settings.get("service").is_some());
    if is_ambiguous && !is_chosen {
        suggestions.address_service = target.and_then(|service| service.member.field.service).map(str::to_owned);
    }
}

fn set_variable(suggestions: &mut Suggestions, service: &Service, name: &str, value: String) {
    let service = service.member.field.service.unwrap_or(&service.member.name);
    suggestions.environments.entry(service.to_owned()).or_default().insert(name.to_owned(), value);
}
