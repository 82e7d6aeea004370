//! The calls that the launcher makes in one container, and the program that it ends in.

use indexmap::IndexMap;
use purser_protocol::{
    MetaHash,
    manifest::{
        clean_path,
        launcher::{FILES_PREFIX, REPLACED, STEPS},
    },
};
use serde_json::json;

use super::{
    fitting::Fitting,
    shell::{call, passes_through_shells, quoted},
    wishes::{InlineJob, is_launcher_variable},
};

pub(super) const MARK_DIGITS: usize = 12;

/// restic takes up to 100 MB, and 30 MB more for the packs in `/tmp`. This is a little under 256 MiB.
const LEAST_MEMORY_BYTES: u64 = 250_000_000;
/// rclone takes 30 MB beside restic, and as much again for its code.
const RCLONE_MEMORY_BYTES: u64 = 64_000_000;

/// What a held service prints first.
pub(crate) const HELD_LINE: &str = "purser: this service is held until the app's next release";

impl Fitting {
    /// `backup` names the variables that hold the script for its snapshots.
    pub(super) fn steps<'a>(&self, backup: impl Iterator<Item = &'a str>) -> String {
        let service = &self.launch.service;
        let wishes = &self.launch.wishes;
        let own: Vec<_> = service.env.keys().map(String::as_str).filter(|name| is_launcher_variable(name)).collect();
        let mut steps = vec![format!("purser_mark={}\npurser_port={}\n", quoted(&self.mark()), self.fit.port)];
        steps.extend(backup.map(|name| format!("purser_backup=$purser_backup${name}\nunset {name}\n")));
        if !self.fit.needs_disk_at.is_empty() {
            steps.push(call("require_disk", &self.fit.needs_disk_at));
        }
        // A lease that is being left has all of its memory for restic, and may be left for having too little.
        let is_being_left = wishes.held && wishes.snapshot_as.is_some();
        if !self.fit.backed_up.is_empty() && !is_being_left {
            let for_rclone = if self.launch.needs_rclone() { RCLONE_MEMORY_BYTES } else { 0 };
            steps.push(call("require_memory", [(LEAST_MEMORY_BYTES + for_rclone).to_string()]));
        }
        if let Some((snapshot_as, restore)) = wishes.hold() {
            steps.push(call("echo", [HELD_LINE]));
            let task = restore.map(|_| "restore").or(snapshot_as.map(|_| "take_cold"));
            steps.extend(task.map(|task| call("back_up", [task])));
            return steps.concat() + "idle\n";
        }
        steps.extend(self.launch.addressed_lease.map(|lease| call("require_lease", [lease.to_string()])));
        if !self.fit.volumes.is_empty() {
            steps.push(call("require_whole", &self.fit.volumes));
        }
        steps.extend(self.fit.may_refuse_before.iter().map(|name| call("await_consent", [name])));
        let hidden: Vec<_> =
            self.fit.placement.hiding_volumes.iter().map(|volume| format!("{}/*", quoted(volume))).collect();
        if !hidden.is_empty() {
            steps.push(format!("is_hidden() {{ case $1/ in {}) return 0 ;; esac; return 1; }}\n", hidden.join("|")));
        }
        steps
            .extend(own.iter().filter(|name| name.starts_with(FILES_PREFIX)).map(|name| format!("eval \"${name}\"\n")));
        steps.push(call("unset", own.into_iter().chain([STEPS, REPLACED])));
        steps.extend(self.fit.added_volumes.iter().map(|path| call("seed", [path])));
        steps.extend(self.fit.placement.copies.iter().map(|path| call("copy", [path])));
        let installs = self.fit.placement.installs.iter();
        steps.extend(installs.map(|(volume, files)| call("install", [volume].into_iter().chain(files))));
        steps.extend(self.fit.placement.mirrors.iter().map(|folder| call("mirror", [folder])));
        steps.extend(self.launch.awaited.iter().map(|name| call("await", [name, &self.mark()])));
        if self.launch.is_awaited {
            steps.push("purser_is_awaited=yes\n".to_owned());
        }
        for job in &wishes.jobs {
            steps.push(format!("become_job() {{\n{}}}\n", self.steps_of_job(job)));
            steps.push(call("run_job", [&job.name, &job.attempts.to_string(), &self.mark(), "become_job"]));
        }
        steps.extend(wishes.working_dir.iter().map(|folder| call("enter", [folder])));
        steps.push(self.keep_odd_variables(&service.env));
        steps.push(match wishes.job {
            None => match &self.fit.supervision {
                Some(supervision) => supervision.steps(&self.fit.placement.tmpfs),
                None => "back_up take_on_time\nstart \"$@\"\n".to_owned(),
            },
            Some(job) => {
                let run = call("run_job", [&service.name, &job.attempts.to_string(), &self.mark(), "become"]);
                format!("{} \"$@\"\nback_up take_on_time\nidle\n", run.trim_end())
            }
        });
        steps.concat()
    }

    /// Whoever can make the app log a line of their choice must not be able to fake one of the launcher's.
    fn mark(&self) -> String {
        let hash = MetaHash::of(json!(self.launch.service.env).to_string().as_bytes());
        hash.to_string().chars().take(MARK_DIGITS).collect()
    }

    /// The job gets its own variables over the image's, and none of the service's.
    fn steps_of_job(&self, job: &InlineJob) -> String {
        let present = self.over_the_images(&self.launch.service.env);
        let wanted = self.over_the_images(&job.env);
        let mut steps = Vec::new();
        for name in present.keys().filter(|name| !wanted.contains_key(*name) && passes_through_shells(name)) {
            steps.push(call("unset", [name]));
        }
        for (name, value) in wanted.iter().filter(|(name, value)| present.get(*name) != Some(value)) {
            steps.extend(passes_through_shells(name).then(|| call("export", [format!("{name}={value}")])));
        }
        steps.extend(job.working_dir.iter().map(|folder| call("enter", [folder])));
        steps.push(self.keep_odd_variables(&job.env));
        steps.push(call("become", self.program(&job.command, &job.args, job.working_dir.as_deref())));
        steps.concat()
    }

    fn over_the_images<'a>(&'a self, own: &'a IndexMap<String, String>) -> IndexMap<&'a str, &'a str> {
        let all = self.fit.env.iter().chain(own).map(|(name, value)| (name.as_str(), value.as_str()));
        all.filter(|(name, _)| !is_launcher_variable(name)).collect()
    }

    fn keep_odd_variables(&self, own: &IndexMap<String, String>) -> String {
        let odd = self.over_the_images(own).into_iter().filter(|(name, _)| !passes_through_shells(name));
        let words: Vec<_> = odd.map(|(name, value)| quoted(&format!("{name}={value}"))).collect();
        if words.is_empty() { String::new() } else { format!("purser_variables={}\n", quoted(&words.join(" "))) }
    }

    /// What an engine would start. As there, an entrypoint of one's own does away with the image's `CMD`.
    pub(super) fn program(&self, command: &[String], args: &[String], working_dir: Option<&str>) -> Vec<String> {
        let entrypoint = if command.is_empty() { &self.fit.entrypoint } else { command };
        let args = if command.is_empty() && args.is_empty() { &self.fit.command } else { args };
        let mut words = self.through_interpreter(entrypoint, working_dir);
        // An image's entrypoint usually ends by executing its arguments, where a shell takes them as a script's name.
        match entrypoint.first().is_none_or(|program| program.contains("entrypoint")) {
            true => words.extend(self.through_interpreter(args, working_dir)),
            false => words.extend_from_slice(args),
        }
        words
    }

    /// Nothing in a tmpfs can be executed, so a carried script is handed to the program that its first line names.
    pub(super) fn through_interpreter(&self, words: &[String], working_dir: Option<&str>) -> Vec<String> {
        let path = match words.first() {
            Some(program) if program.starts_with('/') => clean_path(program),
            Some(program) if program.contains('/') => {
                clean_path(&format!("{}/{program}", working_dir.unwrap_or(&self.fit.working_dir)))
            }
            _ => return words.to_vec(),
        };
        let interpreter = self.launch.wishes.files.get(&path).and_then(|file| file.interpreter.as_deref());
        let before = interpreter.into_iter().flat_map(|line| line.splitn(2, [' ', '\t']));
        before.map(|word| word.trim().to_owned()).chain(words.iter().cloned()).collect()
    }
}
