//! The rules of `depends_on`.

use std::collections::HashMap;

use super::{
    HealthCheck, Service, child_path,
    problem::{Complaint, Report},
    shown_key,
};
use crate::text::{clean_to, nearest};

/// Whether Fred takes a longer chain depends on the order in which it happens to visit the services.
const MAX_LINKS: usize = 10;

/// How many services are searched for a near name, so that checking stays linear.
const MAX_SUGGESTIONS: usize = 100;

pub(super) fn check(services: &[Service], report: &mut Report) {
    let indices: HashMap<_, _> = services.iter().enumerate().map(|(i, service)| (service.name.as_str(), i)).collect();
    let mut edges = vec![Vec::new(); services.len()];
    for (from, service) in services.iter().enumerate() {
        for (target, condition) in &service.depends_on {
            let path = child_path(&path_of(service), target);
            let to = indices.get(target.as_str()).copied();
            match to {
                None => report.add(&path, no_such_service(target, services, report.is_full())),
                Some(to) if to == from => {
                    report.add(&path, Complaint::with_remedy("a service cannot wait for itself", "remove this"))
                }
                Some(to) => edges[from].push(to),
            }
            let unchecked =
                to.is_some_and(|to| !services[to].health_check.as_ref().is_some_and(HealthCheck::is_active));
            let message = match condition.as_str() {
                _ if !report.is_readable(&path) => continue,
                "service_healthy" if unchecked => {
                    let fault = format!("`{}` has no health check", shown_key(target));
                    Complaint::with_remedy(fault, "give it one, or use \"service_started\"")
                }
                "service_started" | "service_healthy" => continue,
                _ => "must be \"service_started\" or \"service_healthy\"".into(),
            };
            report.add_about_value(&format!("{path}.condition"), message);
        }
    }
    check_graph(services, &edges, report);
}

fn no_such_service(target: &str, services: &[Service], unheard: bool) -> Complaint {
    let names = services.iter().take(if unheard { 0 } else { MAX_SUGGESTIONS }).map(|service| service.name.as_str());
    match nearest(target, names.filter(|name| name.len() < 64)) {
        Some(meant) => {
            Complaint::with_remedy("there is no such service", format!("did you mean `{}`?", shown_key(meant)))
        }
        None => Complaint::with_remedy("there is no such service", "add it, or remove this"),
    }
}

/// Settles services from the leaves up. Those left over wait, directly or not, on a cycle.
fn check_graph(services: &[Service], edges: &[Vec<usize>], report: &mut Report) {
    let mut dependants = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&to| dependants[to].push(from));
    }
    let mut waiting: Vec<_> = edges.iter().map(Vec::len).collect();
    let mut links = vec![0; edges.len()];
    let mut ready: Vec<_> = (0..edges.len()).filter(|&i| waiting[i] == 0).collect();
    while let Some(settled) = ready.pop() {
        if links[settled] == MAX_LINKS + 1 {
            let message =
                Complaint::with_remedy(format!("starts a chain of more than {MAX_LINKS} dependencies"), "shorten it");
            report.add(&path_of(&services[settled]), message);
        }
        for &dependant in &dependants[settled] {
            links[dependant] = links[dependant].max(links[settled] + 1);
            waiting[dependant] -= 1;
            if waiting[dependant] == 0 {
                ready.push(dependant);
            }
        }
    }

    let mut visited = vec![false; edges.len()];
    for start in (0..edges.len()).filter(|&i| waiting[i] > 0) {
        let mut trail = Vec::new();
        let mut at = start;
        while !std::mem::replace(&mut visited[at], true) {
            trail.push(at);
            at = edges[at].iter().copied().find(|&to| waiting[to] > 0).unwrap_or(at);
        }
        if let Some(first) = trail.iter().position(|&i| i == at) {
            let names: Vec<_> = trail[first..].iter().chain([&at]).map(|&i| services[i].name.as_str()).collect();
            let cycle = clean_to(&names.join(" -> "), 400);
            report.add(
                &path_of(&services[at]),
                Complaint::with_remedy(format!("these wait for each other: {cycle}"), "remove one link"),
            );
        }
    }
}

fn path_of(service: &Service) -> String {
    format!("{}.depends_on", child_path("services", &service.name))
}
