//! Docker's patterns for paths. They start at the context's root, and only `**` crosses a `/`.

use std::{iter::Peekable, ops::RangeInclusive, str::Chars};

pub(super) struct Pattern {
    tokens: Vec<Token>,
    /// What every match starts and ends with. Most paths are turned away by these alone.
    start: String,
    end: String,
}

enum Token {
    Literal(char),
    /// `?`
    AnyCharacter,
    /// `[a-z]` or `[^a-z]`
    Class {
        ranges: Vec<RangeInclusive<char>>,
        is_negated: bool,
    },
    /// `*`
    AnyName,
    /// `**/`: nothing, or anything that ends in a `/`.
    AnyFolders,
    /// A last `**`.
    Anything,
}

impl Pattern {
    /// There is none if a `[` is never closed.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut tokens = Vec::new();
        let mut characters = text.chars().peekable();
        // Docker takes `**.log`, with no other wildcard, for any path that ends so.
        let is_plain_ending = text.strip_prefix("**").is_some_and(|rest| !rest.contains(['*', '?', '[', '\\']));
        while let Some(character) = characters.next() {
            tokens.push(match character {
                '*' if characters.next_if_eq(&'*').is_some() => {
                    let has_slash = characters.next_if_eq(&'/').is_some();
                    if characters.peek().is_none() || (is_plain_ending && !has_slash) {
                        Token::Anything
                    } else {
                        Token::AnyFolders
                    }
                }
                '*' => Token::AnyName,
                '?' => Token::AnyCharacter,
                '[' => class(&mut characters)?,
                '\\' => Token::Literal(characters.next().unwrap_or('\\')),
                other => Token::Literal(other),
            });
        }
        let literal = |token: &Token| if let Token::Literal(character) = token { Some(*character) } else { None };
        let start = tokens.iter().map_while(literal).collect();
        let reversed_end: Vec<_> = tokens.iter().rev().map_while(literal).collect();
        Some(Self { tokens, start, end: reversed_end.into_iter().rev().collect() })
    }

    /// It tracks every place in the path that the tokens so far can reach, so no pattern takes exponential time.
    pub(super) fn matches(&self, path: &str) -> bool {
        if !path.starts_with(&self.start) || !path.ends_with(&self.end) {
            return false;
        }
        let path: Vec<_> = path.chars().collect();
        let mut reached = vec![false; path.len() + 1];
        reached[0] = true;
        for token in &self.tokens {
            token.advance(&path, &mut reached);
        }
        reached[path.len()]
    }

    /// False only if nothing under this folder can match.
    pub(super) fn may_match_under(&self, folder: &str) -> bool {
        let folder = format!("{folder}/");
        self.start.starts_with(&folder) || folder.starts_with(&self.start)
    }
}

impl Token {
    fn advance(&self, path: &[char], reached: &mut [bool]) {
        if let Self::AnyName | Self::AnyFolders | Self::Anything = self {
            let mut has_begun = false;
            for (index, &character) in path.iter().enumerate() {
                has_begun |= reached[index];
                reached[index + 1] |= match self {
                    Self::AnyName => reached[index] && character != '/',
                    Self::AnyFolders => has_begun && character == '/',
                    _ => has_begun,
                };
            }
            return;
        }
        for (index, character) in path.iter().enumerate().rev() {
            let fits = match self {
                Self::Literal(literal) => literal == character,
                Self::Class { ranges, is_negated } => {
                    ranges.iter().any(|range| range.contains(character)) != *is_negated
                }
                _ => *character != '/',
            };
            reached[index + 1] = reached[index] && fits;
        }
        reached[0] = false;
    }
}

fn class(characters: &mut Peekable<Chars<'_>>) -> Option<Token> {
    let is_negated = characters.next_if_eq(&'^').is_some();
    let mut ranges = Vec::new();
    loop {
        let first = match characters.next()? {
            ']' => return Some(Token::Class { ranges, is_negated }),
            '\\' => characters.next()?,
            other => other,
        };
        let last = if characters.next_if_eq(&'-').is_some() { characters.next()? } else { first };
        ranges.push(first..=last);
    }
}

/// A path from the context's root, with no `.`, `..` or empty part. The root itself is empty.
pub(super) fn tidy(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            part => parts.push(part),
        }
    }
    parts.join("/")
}

/// A path, and then each folder that it lies in.
pub(super) fn with_parents(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(path.rmatch_indices('/').map(|(end, _)| &path[..end]))
}
