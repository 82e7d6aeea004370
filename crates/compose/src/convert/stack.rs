//! Which services are deployed, and under what names.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use purser_core::spec::{Finding, Severity};
use purser_protocol::{
    manifest::is_dns_label,
    text::{clean, nearest},
};

use crate::{
    field::{Field, listed},
    project::Project,
    value::Map,
    variables::Scope,
};

/// What a chain takes in one lease by default, and at most.
const USUAL_SERVICES: usize = 20;
const MAX_SERVICES: usize = 100;

pub(super) struct Stack<'a> {
    pub(super) root: Field<'a>,
    /// By their names in the file.
    pub(super) members: IndexMap<&'a str, Member<'a>>,
    pub(super) absent: HashMap<&'a str, Absence>,
    pub(super) services_before_override: Option<&'a Map>,
}

pub(super) struct Member<'a> {
    /// Its name on the provider.
    pub(super) name: String,
    pub(super) field: Field<'a>,
    pub(super) replicas: Option<(u64, Field<'a>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Absence {
    Profile,
    NoReplicas,
}

impl<'a> Stack<'a> {
    pub(super) fn choose(root: &Field<'a>, project: &'a Project) -> Option<Self> {
        let services_before_override = project.services_before_override.as_ref();
        let mut stack =
            Self { root: root.clone(), members: IndexMap::new(), absent: HashMap::new(), services_before_override };
        let services = root.get("services");
        let wanted = wanted_profiles(root, &project.scope);
        let mut profiles = HashSet::new();
        for (name, service) in services.iter().flat_map(Field::entries) {
            let field = Field::service(root.import, name, service.value);
            if field.value.as_map().is_none() {
                field.error("a service is a map of keys; give it an `image`, indented under its name");
                continue;
            }
            let own = field.get("profiles");
            let names: Vec<_> = own.iter().flat_map(Field::items).filter_map(|profile| profile.text()).collect();
            profiles.extend(names.iter().copied());
            let is_wanted = names.is_empty() || wanted.contains("*") || names.iter().any(|name| wanted.contains(*name));
            match own.filter(|_| !is_wanted) {
                Some(own) => {
                    let names = listed(own.items().iter().map(Field::written));
                    own.note(format!("left out, as it belongs to {names}; turn that profile on to deploy it"));
                    stack.absent.insert(name, Absence::Profile);
                }
                None => stack.add(name, field),
            }
        }
        for profile in wanted.iter().filter(|profile| *profile != "*" && !profiles.contains(profile.as_str())) {
            let meant = nearest(profile, profiles.iter().copied().take(MAX_SERVICES));
            let hint =
                meant.map_or("check its spelling".to_owned(), |meant| format!("did you mean `{}`?", clean(meant)));
            let message = format!("no service has the profile `{}`; {hint}", clean(profile));
            root.import.report(Finding::new(Severity::Warning, "profiles", message));
        }

        let (count, field) = (stack.members.len(), services.as_ref().unwrap_or(root));
        let remedy = "split the app in two, or leave some out with `profiles`";
        if count == 0 {
            field.error("there is no service to deploy; add one under `services`, or turn on a profile");
        } else if count > MAX_SERVICES {
            field.error(format!("there are {count} services, and no lease takes more than {MAX_SERVICES}; {remedy}"));
        } else {
            if count > USUAL_SERVICES {
                field.warn(format!(
                    "there are {count} services, and a chain takes {USUAL_SERVICES} by default; {remedy}"
                ));
            }
            stack.rename();
            return Some(stack);
        }
        None
    }

    fn add(&mut self, name: &'a str, field: Field<'a>) {
        let counts = [field.get("scale"), field.get("deploy").and_then(|deploy| deploy.get("replicas"))];
        let mut counts = counts.into_iter().flatten().filter_map(|count| Some((count.number()?, count)));
        let replicas = counts.next();
        if let Some((_, other)) = counts.find(|(other, _)| replicas.as_ref().is_some_and(|(count, _)| count != other)) {
            other.error("this differs from `scale`; keep one");
        }
        if let Some((0, count)) = replicas {
            count.note("left out, as it has no replicas; give it one to deploy it");
            self.absent.insert(name, Absence::NoReplicas);
        } else {
            self.members.insert(name, Member { name: name.to_owned(), field, replicas });
        }
    }

    fn rename(&mut self) {
        let mut taken: HashMap<_, _> = self.members.keys().map(|name| (name.to_string(), *name)).collect();
        for (index, (old, member)) in self.members.iter_mut().enumerate().filter(|(_, (old, _))| !is_dns_label(old)) {
            let new = old.to_ascii_lowercase().replace(['_', '.'], "-").trim_matches('-').to_owned();
            let field = Field { key: "name".to_owned(), ..member.field.clone() };
            // A stand-in lets the rest of a refused service be checked.
            member.name = format!("refused-service-{index}");
            if !is_dns_label(&new) {
                field.error("a service's name is 1 to 63 of a-z, 0-9 and `-`; rename it");
            } else if let Some(other) = taken.insert(new.clone(), old) {
                field.error(format!("this would become `{new}`, the name that `{}` has; rename one", clean(other)));
            } else {
                field.warn(format!(
                    "`{}` is renamed `{new}`, since a name has only a-z, 0-9 and `-`; use the new name to reach it",
                    clean(old)
                ));
                member.name = new;
            }
        }
    }

    /// The message for a name that no service has.
    pub(super) fn no_such_service(&self, name: &str) -> String {
        match self.root.import.has_room().then(|| nearest(name, self.members.keys().copied())).flatten() {
            Some(meant) => format!("there is no service `{}`; did you mean `{}`?", clean(name), clean(meant)),
            None => format!("there is no service `{}`; name one of {}", clean(name), listed(self.members.keys())),
        }
    }
}

fn wanted_profiles(root: &Field, scope: &Scope) -> IndexSet<String> {
    let mut lists = root.import.request.profiles.clone();
    if lists.is_empty() {
        lists.extend(scope.setting(root.import, "COMPOSE_PROFILES"));
    }
    let names = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}
