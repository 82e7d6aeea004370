//! Which parts of its context a Dockerfile reads. Where that is in doubt, the answer is all of it.

use super::pattern::{Pattern, tidy, with_parents};

pub(super) enum Selection {
    Everything,
    Only(Vec<Source>),
}

/// A source of a `COPY`, an `ADD` or a bind mount.
pub(super) struct Source {
    pattern: Pattern,
    depth: usize,
}

impl Selection {
    pub(super) fn of(dockerfile: &str) -> Self {
        match sources(dockerfile) {
            // A Dockerfile that copies nothing may rely on its base image's `ONBUILD COPY`.
            Some(sources) if !sources.is_empty() => Self::Only(sources),
            _ => Self::Everything,
        }
    }

    pub(super) fn includes(&self, path: &str) -> bool {
        let Self::Only(sources) = self else { return true };
        sources.iter().any(|source| with_parents(path).any(|part| source.pattern.matches(part)))
    }

    pub(super) fn may_include_something_under(&self, folder: &str) -> bool {
        let Self::Only(sources) = self else { return true };
        sources.iter().any(|source| source.pattern.may_match_under(folder))
    }

    /// Whether an engine may follow a link at this path. It copies those inside a folder as they are.
    pub(super) fn may_follow(&self, link: &str) -> bool {
        let Self::Only(sources) = self else { return false };
        let depth = link.split('/').count();
        sources.iter().any(|source| {
            source.pattern.matches(link) || (depth < source.depth && source.pattern.may_match_under(link))
        })
    }
}

/// `None` if the Dockerfile reads the whole context, or may.
fn sources(dockerfile: &str) -> Option<Vec<Source>> {
    let mut written = Vec::new();
    for instruction in instructions(dockerfile)? {
        let (keyword, mut rest) = first_word(&instruction);
        let mut flags = Vec::new();
        while rest.starts_with("--") {
            let (flag, after) = first_word(rest);
            flags.push(flag);
            rest = after;
        }
        match keyword.to_ascii_uppercase().as_str() {
            "COPY" | "ADD" if flags.iter().any(|flag| flag.starts_with("--from=")) => {}
            "COPY" | "ADD" => written.extend(copied(rest)?),
            "RUN" => written.extend(flags.into_iter().filter_map(mounted)),
            "ONBUILD" => return None,
            _ => {}
        }
    }
    written.iter().filter(|source| !source.contains("://")).map(|written| source(written)).collect()
}

fn source(written: &str) -> Option<Source> {
    let path = tidy(written);
    if path.is_empty() || path.contains(['$', '"', '\'', '\\']) || path.contains("**") {
        return None;
    }
    Some(Source { pattern: Pattern::parse(&path)?, depth: path.split('/').count() })
}

/// Lines joined where they are continued. Those of a here-document count too, which can only select more.
fn instructions(dockerfile: &str) -> Option<Vec<String>> {
    let mut instructions = vec![String::new()];
    for line in dockerfile.trim_start_matches('\u{feff}').lines() {
        if let Some(comment) = line.trim_start().strip_prefix('#') {
            let directive = comment.replace([' ', '\t'], "").to_ascii_lowercase();
            let is_other_language = directive.starts_with("syntax=") && !directive.contains("docker/dockerfile");
            if is_other_language || directive.starts_with("escape=`") {
                return None;
            }
        } else if let Some(start) = line.trim_end().strip_suffix('\\') {
            instructions.last_mut()?.push_str(start);
        } else if !line.trim().is_empty() {
            instructions.last_mut()?.push_str(line);
            instructions.push(String::new());
        }
    }
    Some(instructions)
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// All arguments but the last, which is the destination.
fn copied(arguments: &str) -> Option<Vec<String>> {
    let words = || arguments.split_whitespace().map(str::to_owned).collect();
    let mut paths: Vec<String> = serde_json::from_str(arguments).unwrap_or_else(|_| words());
    paths.pop()?;
    Some(paths)
}

/// The source of a flag such as `--mount=type=bind,source=go.sum,target=go.sum`, if that lies in the context.
fn mounted(flag: &str) -> Option<String> {
    let options = flag.strip_prefix("--mount=")?.to_owned();
    if options.contains(['"', '\'', '$']) {
        return Some(".".to_owned());
    }
    let value = |names: &[&str]| {
        let mut pairs = options.split(',').filter_map(|option| option.split_once('='));
        pairs.find(|(name, _)| names.contains(&name.to_ascii_lowercase().as_str())).map(|(_, value)| value)
    };
    let is_bind = value(&["type"]).is_none_or(|kind| kind.eq_ignore_ascii_case("bind"));
    (is_bind && value(&["from"]).is_none()).then(|| value(&["source", "src"]).unwrap_or(".").to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(dockerfile: &str, included: &str, left_out: &str) {
        let selection = Selection::of(dockerfile);
        included.split_whitespace().for_each(|path| assert!(selection.includes(path), "{path} is left out"));
        left_out.split_whitespace().for_each(|path| assert!(!selection.includes(path), "{path} is included"));
    }

    #[test]
    fn only_the_sources_of_copies_and_mounts_are_selected() {
        check("FROM a\ncopy --chown=1 app.py \\\n # why\n\n ./lib/ /srv/", "app.py lib/a/b", "srv compose.yaml");
        check("ADD [\"package*.json\", \"/app\"]\nCOPY --from=b /out .", "package-lock.json", "out a/package.json");
        check("RUN --mount=type=bind,src=go.sum,target=x --mount=type=cache,target=/c go build", "go.sum", "c x");
    }

    #[test]
    fn doubt_selects_everything() {
        let doubtful = ["COPY . .", "COPY $DIR /", "COPY 'a b' /", "RUN --mount=target=/s make", "ONBUILD COPY b /"];
        for line in doubtful.into_iter().chain(["# escape=`", "# syntax=example/other", "COPY [b /", "COPY"]) {
            check(&format!("{line}\nCOPY a /"), "other", "");
        }
        check("FROM base-with-onbuild", "other", "");
    }
}
