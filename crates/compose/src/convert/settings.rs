//! `x-purser`: what Compose has no key for.

use purser_protocol::SkuUuid;

use super::{Draft, service::Service, stack::Stack};
use crate::{DEFAULT_SIZE, field::Field};

/// A service's own settings. Each field holds text.
#[derive(Default)]
pub(super) struct Settings<'a> {
    pub(super) size: Option<Field<'a>>,
    pub(super) ingress: Option<Field<'a>>,
    pub(super) is_public: bool,
    pub(super) domain: Option<Field<'a>>,
    provider: Option<Field<'a>>,
}

impl<'a> Settings<'a> {
    pub(super) fn read(service: &Field<'a>) -> Self {
        let Some(own) = service.get("x-purser") else { return Self::default() };
        Self {
            ingress: text(&own, "ingress"),
            is_public: own.is_on("public"),
            ..Self::shared(&own, &["ingress", "public", "job", "supervise"])
        }
    }

    fn shared(settings: &Field<'a>, others: &[&str]) -> Self {
        settings.allow(&[&["size", "domain", "provider"], others].concat());
        let [size, domain, provider] = ["size", "domain", "provider"].map(|key| text(settings, key));
        Self { size, domain, provider, ..Self::default() }
    }
}

/// A blank value is none, so that `domain: ${DOMAIN:-}` works. A key with nothing after it is a slip.
pub(super) fn text<'a>(settings: &Field<'a>, key: &str) -> Option<Field<'a>> {
    let field = Field { key: format!("x-purser.{key}"), value: settings.value.get(key)?, ..settings.clone() };
    field.text().is_some_and(|text| !text.trim().is_empty()).then_some(field)
}

/// Writes the keys of the whole app.
pub(super) fn app<'a>(stack: &Stack<'a>, services: &[Service<'_, 'a>], draft: &mut Draft<'a>) {
    let top = stack.root.get("x-purser");
    let settings = top
        .as_ref()
        .map(|top| Settings::shared(top, &["service", "registry", "secrets", "backup"]))
        .unwrap_or_default();
    size(stack, &settings, services, draft);

    let mut providers =
        settings.provider.iter().chain(services.iter().filter_map(|service| service.settings.provider.as_ref()));
    if let Some(first) = providers.next() {
        draft.set("providerUuid", first.value.as_text(), first);
        for other in providers.filter(|other| other.value.as_text() != first.value.as_text()) {
            other.error("an app runs on one provider, and another is named already; keep one");
        }
    }

    let chosen = top.as_ref().and_then(|top| text(top, "service"));
    let own = services.iter().filter_map(|service| Some((service.settings.domain.as_ref()?, Some(service))));
    let mut domains = settings.domain.iter().map(|domain| (domain, None)).chain(own);
    let Some((domain, service)) = domains.next() else { return };
    domains.for_each(|(other, _)| other.error("an app has one domain, and another is named already; keep one"));
    let Some(service) = service.or_else(|| served(stack, services, domain, chosen)) else { return };
    if !service.ports.has_https {
        domain.error(format!(
            "`{}` has no public TCP port for the domain to lead to; list one under `ports`",
            service.member.name
        ));
    }
    draft.set("customDomain", domain.value.as_text(), domain);
    draft.set("serviceName", service.member.name.as_str(), domain);
}

fn size<'a>(stack: &Stack<'a>, settings: &Settings<'a>, services: &[Service], draft: &mut Draft<'a>) {
    let given = stack.root.import.request.size.as_deref();
    let own = settings.size.as_ref().filter(|_| given.is_none());
    let chosen = given.or(own.and_then(|size| size.value.as_text()));
    draft.has_default_size = chosen.is_none() && services.iter().any(|service| service.settings.size.is_none());
    let Some(size) = chosen.or(draft.has_default_size.then_some(DEFAULT_SIZE)) else { return };
    for key in ["size"].into_iter().chain(size.parse::<SkuUuid>().is_ok().then_some("skuUuid")) {
        draft.document.insert(key.to_owned(), size.into());
        draft.fields.extend(own.map(|field| (key.to_owned(), field.clone())));
    }
}

/// The service that the app's domain leads to.
fn served<'v, 's, 'a>(
    stack: &Stack,
    services: &'v [Service<'s, 'a>],
    domain: &Field,
    chosen: Option<Field>,
) -> Option<&'v Service<'s, 'a>> {
    if let Some(chosen) = chosen {
        let name = chosen.text()?;
        let service =
            services.iter().find(|service| service.member.field.service == Some(name) || service.member.name == name);
        if service.is_none() {
            chosen.error(chosen.requoted(stack.no_such_service(name)));
        }
        return service;
    }
    match services.iter().filter(|service| service.ports.has_https).collect::<Vec<_>>()[..] {
        [only] => return Some(only),
        [] => domain.error("no service has a public TCP port for the domain to lead to; list one under `ports`"),
        _ => domain.error("several services are public; move `domain` to the `x-purser` of the one that it leads to"),
    }
    None
}
