//! `${PURSER_URL}` and `${PURSER_HOST}`: which service the app's address leads to.

use purser_core::spec::is_address_variable;

use super::{Draft, secrets::names_used_by, service::Service, settings, stack::Stack};

/// `None` if nothing uses the address. `draft` has the app's domain by now.
pub(super) fn service(stack: &Stack, services: &[Service], draft: &Draft) -> Option<String> {
    let chosen = stack.root.get("x-purser").and_then(|top| settings::text(&top, "service"));
    let uses_address = |service: &&Service| names_used_by([*service]).iter().any(|name| is_address_variable(name));
    let has_domain = services.iter().any(|service| service.settings.domain.is_some())
        || stack.root.get("x-purser").is_some_and(|top| settings::text(&top, "domain").is_some());
    let Some(user) = services.iter().find(uses_address) else {
        if let Some(chosen) = chosen.filter(|_| !has_domain) {
            chosen.note("there is no `domain` to lead to it; add one, or remove this");
        }
        return None;
    };
    if has_domain {
        return draft.document.get("serviceName")?.as_str().map(str::to_owned);
    }
    let public: Vec<_> = services.iter().filter(|service| service.ports.has_https).collect();
    let field = &user.member.field;
    match (chosen, &public[..]) {
        (Some(chosen), _) => {
            let name = chosen.text()?;
            match services.iter().find(|service| service.member.field.service == Some(name) || service.member.name == name) {
                Some(service) if service.ports.has_https => return Some(service.member.name.clone()),
                Some(_) => chosen.error("it has no public TCP port for `${PURSER_URL}` to lead to; list one under `ports`"),
                None => chosen.error(chosen.requoted(stack.no_such_service(name))),
            }
        }
        (None, [only]) => return Some(only.member.name.clone()),
        (None, []) => field.error("no service has a public TCP port for `${PURSER_URL}` to lead to; list one under `ports`"),
        (None, _) => field.error(
            "several services are public; name the one that `${PURSER_URL}` leads to as the top-level `x-purser.service`",
        ),
    }
    None
}
