//! What Fred allows a service's fields to hold.

use std::{collections::HashSet, time::Duration};

use indexmap::IndexMap;

use super::{
    Format, FredPolicy, HealthCheck, ImageRef, Manifest, Port, Protocol, Service, child_path,
    decode::{Draft, DraftPort, DraftService, fold},
    dependencies, is_dns_label,
    model::port_number,
    path_segments,
    problem::{Complaint, Report},
};

const MILLISECOND: i64 = 1_000_000;
const SECOND: i64 = 1_000 * MILLISECOND;

/// The result means something only if the report stays empty.
pub(super) fn check(draft: Draft, policy: FredPolicy, report: &mut Report) -> Manifest {
    let Draft { format, services: drafts } = draft;
    if drafts.is_empty() {
        report.add_about_value("services", "a stack needs at least one service");
    }
    let mut services = Vec::new();
    for (name, draft) in drafts {
        let path = if format == Format::Stack { child_path("services", &name) } else { String::new() };
        if !is_dns_label(&name) {
            report.add(&path, "a service name is 1 to 63 of a-z, 0-9 and `-`, with no `-` at either end");
        }
        services.push(Rules { path: &path, policy, report }.service(name, draft));
    }
    match format {
        Format::Stack => dependencies::check(&services, report),
        Format::Single if services.iter().all(|service| service.depends_on.is_empty()) => {}
        Format::Single => report.add(
            "depends_on",
            Complaint::with_remedy("only the services of a stack can wait for each other", "remove it"),
        ),
    }
    Manifest { format, services }
}

struct Rules<'a> {
    path: &'a str,
    policy: FredPolicy,
    report: &'a mut Report,
}

impl Rules<'_> {
    fn service(&mut self, name: String, draft: DraftService) -> Service {
        self.image(&draft.image);
        let ports = self.ports(&draft.ports);
        self.env(&draft.env);
        self.user(&draft.user);
        self.tmpfs(&draft.tmpfs);
        if let Some(check) = &draft.health_check {
            self.health_check(check);
        }
        let stop_grace_period = draft.stop_grace_period.and_then(|nanos| self.stop_grace_period(nanos));
        self.expose(&draft.expose);
        self.labels(&draft.labels);
        let DraftService {
            image, env, command, args, user, tmpfs, health_check, init, expose, labels, depends_on, ..
        } = draft;
        let user = Some(user).filter(|user| !user.is_empty());
        Service {
            name,
            image,
            ports,
            env,
            command,
            args,
            user,
            tmpfs,
            health_check,
            stop_grace_period,
            init,
            expose,
            labels,
            depends_on,
        }
    }

    fn image(&mut self, image: &str) {
        let path = self.at("image");
        if !self.report.is_readable(self.path) {
            return;
        }
        if image.is_empty() {
            self.report.add_about_value(&path, "an image is required, such as \"nginx:1.27\"");
        } else if let Err(error) = image.parse::<ImageRef>() {
            self.report.add(&path, error.0);
        }
    }

    fn ports(&mut self, drafts: &IndexMap<String, DraftPort>) -> Vec<Port> {
        let parent = self.counted("ports", drafts.len(), 64);
        let mut ports = Vec::new();
        let mut has_ingress = false;
        for (key, draft) in drafts {
            let path = child_path(&parent, key);
            let port = Port::parse(key, draft.ingress);
            if port.is_none() {
                self.report.add(&path, "a port is a number from 1 to 65535 and `/tcp` or `/udp`, such as \"80/tcp\"");
            }
            if draft.host_port != 0 {
                self.report.add(
                    &format!("{path}.host_port"),
                    Complaint::with_remedy("the provider chooses host ports", "remove this"),
                );
            }
            if draft.ingress && port.as_ref().is_some_and(|port| port.protocol == Protocol::Udp) {
                self.report.add(
                    &format!("{path}.ingress"),
                    Complaint::with_remedy("HTTPS can be routed only to a tcp port", "remove this"),
                );
            } else if draft.ingress && std::mem::replace(&mut has_ingress, true) {
                self.report.add(
                    &format!("{path}.ingress"),
                    Complaint::with_remedy("a service has at most one ingress port", "keep one"),
                );
            }
            ports.extend(port);
        }
        ports
    }

    fn env(&mut self, env: &IndexMap<String, String>) {
        let parent = self.counted("env", env.len(), 256);
        for name in env.keys() {
            let upper = name.to_ascii_uppercase();
            let message = if name.is_empty() {
                "a variable needs a name".into()
            } else if name.contains(['=', '\0']) {
                Complaint::with_remedy(
                    "a variable's name cannot hold `=` or NUL",
                    "give the name as the key and the rest as its value",
                )
            } else if upper == "PATH" {
                Complaint::with_remedy("providers reserve PATH, in any case", "set it in the image or in `command`")
            } else if let Some(prefix) = ["LD_", "FRED_", "DOCKER_"].iter().find(|prefix| upper.starts_with(**prefix)) {
                Complaint::with_remedy(
                    format!("providers reserve names that start with {prefix}, in any case"),
                    "rename or remove it",
                )
            } else {
                continue;
            };
            self.report.add(&child_path(&parent, name), message);
        }
    }

    fn labels(&mut self, labels: &IndexMap<String, String>) {
        let parent = self.counted("labels", labels.len(), 128);
        for key in labels.keys() {
            let (folded, reserved): (_, &[&str]) = match self.policy {
                FredPolicy::V0_13 => (key.to_ascii_lowercase(), &["fred.", "traefik."]),
                FredPolicy::Pr240 => (fold(key), &["fred.", "traefik.", "com.docker.compose."]),
            };
            if let Some(prefix) = reserved.iter().find(|prefix| folded.starts_with(**prefix)) {
                let message = Complaint::with_remedy(
                    format!("the provider reserves labels that start with `{prefix}`"),
                    "rename or remove it",
                );
                self.report.add(&child_path(&parent, key), message);
            }
        }
    }

    fn user(&mut self, user: &str) {
        let newer = self.policy == FredPolicy::Pr240;
        let message = if user.contains([' ', '\t', '\n', '\r']) || (newer && user.contains(['\u{b}', '\u{c}'])) {
            "cannot hold white space"
        } else if user.split_once(':').is_some_and(|(name, group)| name.is_empty() || group.is_empty()) {
            "needs a name or number on both sides of the `:`"
        } else if newer && user.matches(':').count() > 1 {
            "can hold only one `:`"
        } else {
            return;
        };
        self.report.add(
            &self.at("user"),
            Complaint::with_remedy(message, "write `user` or `user:group`, such as \"1000:1000\""),
        );
    }

    fn tmpfs(&mut self, mounts: &[String]) {
        let parent = self.counted("tmpfs", mounts.len(), 4);
        let mut seen = HashSet::new();
        for (index, mount) in mounts.iter().enumerate() {
            let segments = path_segments(mount);
            let message = match segments.as_slice() {
                _ if !mount.starts_with('/') => "must be an absolute path, such as \"/var/cache/app\"".into(),
                [] => Complaint::with_remedy("cannot be the root folder", "name the folder that the app writes to"),
                ["tmp" | "run"] => Complaint::with_remedy("the provider mounts /tmp and /run already", "remove this"),
                ["proc" | "sys" | "dev", ..] => {
                    Complaint::with_remedy("nothing can be mounted at or under /proc, /sys or /dev", "remove this")
                }
                _ if !seen.insert(segments.clone()) => {
                    Complaint::with_remedy("this folder is listed already", "remove it")
                }
                _ => continue,
            };
            self.report.add_about_value(&format!("{parent}[{index}]"), message);
        }
    }

    fn health_check(&mut self, check: &HealthCheck) {
        let parent = self.at("health_check");
        let fault = match (check.test.first().map(String::as_str), check.test.len()) {
            (Some("NONE"), 1) | (Some("CMD" | "CMD-SHELL"), 2..) => None,
            (None, _) => Some("a test is required, such as [\"CMD\", \"curl\", \"-f\", \"http://localhost/\"]"),
            (Some("NONE"), _) => Some("nothing may follow \"NONE\""),
            (Some("CMD" | "CMD-SHELL"), _) => Some("the command to run is missing after the first entry"),
            _ => Some("must start with \"CMD\", \"CMD-SHELL\" or \"NONE\", in upper case"),
        };
        if let Some(message) = fault {
            self.report.add_about_value(&format!("{parent}.test"), message);
        }
        if check.retries < 0 {
            self.report.add(&format!("{parent}.retries"), "cannot be negative");
        }
        let timings = [
            ("interval", check.interval_nanos),
            ("timeout", check.timeout_nanos),
            ("start_period", check.start_period_nanos),
        ];
        for (field, nanos) in timings {
            if self.policy == FredPolicy::Pr240 && nanos != 0 && nanos < MILLISECOND {
                let message = Complaint::with_remedy(
                    "must be 0 or at least 1ms",
                    "a bare number counts nanoseconds, so write \"30s\"",
                );
                self.report.add(&format!("{parent}.{field}"), message);
            }
        }
    }

    fn stop_grace_period(&mut self, nanos: i64) -> Option<Duration> {
        if !(SECOND..=120 * SECOND).contains(&nanos) {
            let message =
                Complaint::with_remedy("must be from 1s to 120s", "a bare number counts nanoseconds, so write \"30s\"");
            self.report.add(&self.at("stop_grace_period"), message);
        }
        nanos.try_into().ok().map(Duration::from_nanos)
    }

    fn expose(&mut self, ports: &[String]) {
        let parent = self.counted("expose", ports.len(), 64);
        let mut seen = HashSet::new();
        for (index, port) in ports.iter().enumerate() {
            let message = match port_number(port) {
                None => "must be a port from 1 to 65535 without a protocol, such as \"5432\"".into(),
                Some(_) if !seen.insert(port) => Complaint::with_remedy("this port is listed already", "remove it"),
                Some(_) => continue,
            };
            self.report.add_about_value(&format!("{parent}[{index}]"), message);
        }
    }

    /// The path of a field, after checking how many entries it has.
    fn counted(&mut self, field: &str, count: usize, limit: usize) -> String {
        let path = self.at(field);
        if count > limit {
            self.report.add(&path, format!("has {count} entries, and a service may have {limit}"));
        }
        path
    }

    fn at(&self, field: &str) -> String {
        child_path(self.path, field)
    }
}
