//! `.dockerignore`, by Docker's rules, which are not git's.

use super::pattern::{Pattern, tidy, with_parents};

#[derive(Default)]
pub(super) struct IgnoreRules(Vec<Rule>);

struct Rule {
    pattern: Pattern,
    /// Whether its line starts with `!`.
    is_exception: bool,
}

impl IgnoreRules {
    /// The error is the number of a line that is no pattern.
    pub(super) fn parse(text: &str) -> Result<Self, usize> {
        let mut rules = Vec::new();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1_usize..) {
            if line.starts_with('#') {
                continue;
            }
            let line = line.trim();
            let written = line.strip_prefix('!').map_or(line, str::trim);
            // Docker keeps a leading `..`, which then matches nothing.
            if written.is_empty() || written.starts_with("../") {
                continue;
            }
            let pattern = Pattern::parse(&tidy(written)).ok_or(number)?;
            rules.push(Rule { pattern, is_exception: line.starts_with('!') });
        }
        Ok(Self(rules))
    }

    /// The last rule that matches the path, or a folder that it lies in, decides.
    pub(super) fn ignores(&self, path: &str) -> bool {
        let last = self.0.iter().rfind(|rule| with_parents(path).any(|part| rule.pattern.matches(part)));
        last.is_some_and(|rule| !rule.is_exception)
    }

    /// Whether an exception may bring back something under a folder that is ignored.
    pub(super) fn may_keep_something_under(&self, folder: &str) -> bool {
        self.0.iter().any(|rule| rule.is_exception && rule.pattern.may_match_under(folder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(rules: &str, ignored: &str, kept: &str) {
        let rules = IgnoreRules::parse(rules).unwrap();
        ignored.split_whitespace().for_each(|path| assert!(rules.ignores(path), "{path} is kept"));
        kept.split_whitespace().for_each(|path| assert!(!rules.ignores(path), "{path} is ignored"));
    }

    #[test]
    fn a_pattern_starts_at_the_root_unlike_gits() {
        check(".env\n*.log", ".env a.log .env/x", "api/.env logs/a.log .envrc");
        check("/build/\n./a/../tmp\n../up", "build build/x tmp", "src/build a up");
        check("*/temp*\ntemp?", "a/temporary a/temp/b tempa", "temporary a/b/temp temp");
    }

    #[test]
    fn two_stars_cross_folders() {
        check("**/.env", ".env a/b/.env", "a.env");
        check("a/**/z", "a/z a/b/c/z", "a/bz b/a/z");
        check("a/**", "a/b a/b/c", "a ab");
        check("**.log", "a.log b/a.log", "alog");
    }

    #[test]
    fn the_last_rule_wins_even_inside_an_ignored_folder() {
        check("*.md\n!README*.md\nREADME-secret.md", "a.md README-secret.md", "README.md");
        check("*\n! src/app", "a src/other", "src/app src/app/main.py");
        check("!keep\nkeep", "keep", "");
    }

    #[test]
    fn comments_classes_and_escapes() {
        check("\u{feff}# a\n  b  \r\n[c-e].txt\n[^a-y]z\n\\*", "b d.txt zz *", "a f.txt az x");
        assert_eq!(IgnoreRules::parse("a\n[b").err(), Some(2));
        check(&("**a".repeat(60) + "z*"), "", &("a/".repeat(60) + "a"));
    }
}
