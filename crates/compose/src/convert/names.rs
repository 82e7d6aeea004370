//! Other names for a service. Only its own resolves on a provider, which matters where something uses another.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use purser_protocol::{manifest::shown_key, text::clean};

use super::{
    addresses::{self, Address},
    service::Service,
    stack::Stack,
};
use crate::field::Field;

/// From a name that will not resolve to how the file writes it, and to the name that will.
type Stale<'a> = HashMap<&'a str, (String, &'a str)>;

pub(super) fn check_references<'s, 'a: 's>(stack: &'s Stack<'a>, services: &[Service]) {
    let mut stale = Stale::new();
    for (old, member) in &stack.members {
        stale.insert(old, (clean(old), &member.name));
        for alias in aliases(&member.field) {
            stale.extend(alias.text().map(|text| (text, (alias.written(), member.name.as_str()))));
        }
        for link in member.field.get("links").iter().flat_map(Field::items) {
            let (target, alias) = link.text().and_then(|text| text.split_once(':')).unwrap_or_default();
            match stack.members.get(target).filter(|target| target.name != alias) {
                Some(target) => {
                    let written = link.written();
                    let written = written.split_once(':').map_or(written.as_str(), |(_, alias)| alias);
                    link.warn(format!(
                        "the alias `{written}` will not resolve; make the service use `{}`",
                        target.name
                    ));
                    stale.insert(alias, (written.to_owned(), &target.name));
                }
                None => {
                    link.note("a link only orders the start, as every service is reached by its name; use `depends_on`")
                }
            }
        }
    }
    // Host names are the same in any case.
    stale.retain(|old, _| stack.members.values().all(|member| !member.name.eq_ignore_ascii_case(old)));
    services.iter().for_each(|service| references(service, &stale));
    separation(stack);
}

fn aliases<'a>(service: &Field<'a>) -> Vec<Field<'a>> {
    let networks = service.get("networks").iter().flat_map(Field::entries).collect::<Vec<_>>();
    let mut fields: Vec<_> = ["container_name", "hostname"].into_iter().filter_map(|key| service.get(key)).collect();
    for (_, network) in networks {
        let others = ["interface_name", "link_local_ips", "mac_address", "driver_opts", "priority", "gw_priority"];
        network.allow(&[&["aliases", "ipv4_address", "ipv6_address"], &others[..]].concat());
        for (key, field) in network.keys() {
            match key {
                "aliases" => fields.extend(field.items()),
                "ipv4_address" | "ipv6_address" => {
                    field.warn("the provider chooses the address; reach the service by name")
                }
                _ if others.contains(&key) => {
                    field.note("the provider's own network settings apply; it can be removed")
                }
                _ => {}
            }
        }
    }
    for field in &fields {
        field.note("this is dropped, and only the service's own name resolves; reach it by that");
    }
    fields
}

fn references(service: &Service, stale: &Stale) {
    let report = |field: &Field, subject: &str, found: Vec<Address>| {
        for (old, new) in found.iter().filter_map(|address| stale.get(address.host)).collect::<IndexSet<_>>() {
            field.warn(format!("{subject} refers to `{old}`, which will not resolve; change it to `{new}`"));
        }
    };
    for (name, (value, field)) in &service.environment {
        report(field, &format!("`{}`", shown_key(name)), addresses::in_variable(name, value));
    }
    let draft = &service.draft;
    for (key, field) in
        ["command", "args", "health_check"].into_iter().filter_map(|key| draft.fields.get_key_value(key))
    {
        let value = &draft.document[key];
        let words =
            value.get("test").unwrap_or(value).as_array().into_iter().flatten().filter_map(|word| word.as_str());
        report(field, "this", addresses::in_command(words));
    }
}

/// Networks matter only where they kept services apart.
fn separation(stack: &Stack) {
    let joined = |service: &Field| -> HashSet<String> {
        let networks =
            service.value.get("networks").and_then(|networks| networks.as_map()).filter(|map| !map.is_empty());
        networks.map_or(HashSet::from(["default".to_owned()]), |networks| networks.keys().cloned().collect())
    };
    let all: Vec<_> = stack.members.values().map(|member| (&member.field, joined(&member.field))).collect();
    for (service, own) in &all {
        let Some(field) = service.get("networks") else { continue };
        if all.iter().any(|(_, other)| own.is_disjoint(other)) {
            field.warn(
                "there is one network, so services that were kept apart can reach it; protect it with a password",
            );
        } else {
            field.note(
                "the app's services share one network, which under Fred v0.13, but not v0.14, the wallet's other apps \
                 on that provider join too; it can be removed",
            );
        }
    }
}
