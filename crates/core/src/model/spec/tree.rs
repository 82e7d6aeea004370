//! YAML, and so JSON, as a tree of text with positions. No scalar is given a type here.

use std::{collections::HashMap, rc::Rc};

use granit_parser::{ErrorKind, Event, Marker, Parser, ScanError, StrInput, StructureStyle, Tag};
use indexmap::IndexMap;
use purser_protocol::manifest::shown_key;

use super::{Position, SpecProblem};

/// Limits on the document with its aliases written out, so that a few lines cannot stand for gigabytes.
const MAX_NODES: usize = 50_000;
const MAX_TEXT: usize = 2 << 20;
const MAX_DEPTH: usize = 16;

const CORE_TAGS: [&str; 6] = ["map", "seq", "int", "float", "bool", "null"];

/// Whose rules a text is read by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// One document, and no tag but `!!str`.
    Spec,
    /// Any number of documents, YAML's own tags, and those of [`Merging`].
    Compose,
}

/// What a Compose file's tag says of the value that an earlier file has in the same place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Merging {
    Merge,
    /// `!reset`
    Reset,
    /// `!override`
    Override,
}

pub struct Node {
    pub position: Position,
    pub merging: Merging,
    pub content: Content,
}

pub enum Content {
    Null,
    Scalar {
        text: String,
        quoted: bool,
    },
    List(Vec<Rc<Node>>),
    /// Each value with the position of its key.
    Map(IndexMap<String, (Position, Rc<Node>)>),
}

/// The documents in `text` that are not empty.
pub fn parse(text: &str, dialect: Dialect) -> Result<Vec<Rc<Node>>, SpecProblem> {
    let mut reader =
        Reader { text, dialect, parser: Parser::new_from_str(text), anchors: HashMap::new(), used: Size::default() };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(documents),
            (event, position) if event.is_node() => {
                let (node, _) = reader.node(event, position, Place::default())?;
                documents.extend(Some(node).filter(|node| !matches!(node.content, Content::Null)));
                if dialect == Dialect::Spec && documents.len() > 1 {
                    return Err(problem(position, "a second document starts here", "keep one app in each file"));
                }
            }
            _ => {}
        }
    }
}

struct Reader<'t> {
    text: &'t str,
    dialect: Dialect,
    parser: Parser<'t, StrInput<'t>>,
    /// Each anchored node, with its height and its size.
    anchors: HashMap<usize, (Rc<Node>, usize, Size)>,
    used: Size,
}

#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    text: usize,
}

#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    in_brackets: bool,
}

impl<'t> Reader<'t> {
    fn next(&mut self) -> Result<(Event<'t>, Position), SpecProblem> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, position(&span.start))),
            Some(Err(error)) => Err(stray_text(self.text, error.marker().line()).unwrap_or_else(|| syntax(&error))),
            None => Err(SpecProblem::new("", "the text ends too early")),
        }
    }

    /// The node that starts with `event`, and how many levels it has below it.
    fn node(&mut self, event: Event<'t>, position: Position, place: Place) -> Result<(Rc<Node>, usize), SpecProblem> {
        if let Some(id) = event.alias_id() {
            let looped = || problem(position, "this alias is inside what it refers to", "write the value out");
            let (node, height, size) = self.anchors.get(&id).cloned().ok_or_else(looped)?;
            self.spend(size, place.depth + height, position)?;
            return Ok((node, height));
        }
        let is_string = event.tag().is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
        let merging = match event.tag() {
            Some(tag) if !is_string => self.tag(tag, position)?,
            _ => Merging::Merge,
        };
        let before = self.used;
        self.spend(Size { nodes: 1, text: event.scalar().map_or(0, |(text, _)| text.len()) }, place.depth, position)?;
        let inside = |style| Place { depth: place.depth + 1, in_brackets: matches!(style, StructureStyle::Flow) };
        let anchor = event.anchor_id();
        let (content, height) = match event {
            Event::SequenceStart { style, .. } => self.list(inside(style))?,
            Event::MappingStart { style, .. } => self.map(inside(style))?,
            Event::Scalar { value, style, .. } if style.is_plain() && !is_string => {
                (plain(&value, self.dialect, position, place)?, 0)
            }
            Event::Scalar { value, .. } => (Content::Scalar { text: value.into_owned(), quoted: true }, 0),
            _ => return Err(problem(position, "this is not a value", "write a string, a list or an object")),
        };
        let node = Rc::new(Node { position, merging, content });
        if let Some(id) = anchor {
            let size = Size { nodes: self.used.nodes - before.nodes, text: self.used.text - before.text };
            self.anchors.insert(id, (node.clone(), height, size));
        }
        Ok((node, height))
    }

    fn tag(&self, tag: &Tag, position: Position) -> Result<Merging, SpecProblem> {
        let message = match (self.dialect, tag.to_string().as_str()) {
            (Dialect::Spec, _) => "a spec has no YAML tags",
            (_, "!reset") => return Ok(Merging::Reset),
            (_, "!override") => return Ok(Merging::Override),
            _ if CORE_TAGS.iter().any(|name| tag.is_yaml_core_schema_tag(name)) => return Ok(Merging::Merge),
            _ => "Compose has no tags but `!reset` and `!override`",
        };
        Err(problem(position, message, "put a value that starts with `!` in quotes"))
    }

    /// The next node of a collection, if it has not ended.
    fn child(&mut self, place: Place, height: &mut usize) -> Result<Option<(Position, Rc<Node>)>, SpecProblem> {
        let (event, position) = self.next()?;
        if !event.is_node() {
            return Ok(None);
        }
        let (node, below) = self.node(event, position, place)?;
        *height = (*height).max(below + 1);
        Ok(Some((position, node)))
    }

    fn list(&mut self, place: Place) -> Result<(Content, usize), SpecProblem> {
        let mut items = Vec::new();
        let mut height = 0;
        while let Some((_, item)) = self.child(place, &mut height)? {
            items.push(item);
        }
        Ok((Content::List(items), height))
    }

    fn map(&mut self, place: Place) -> Result<(Content, usize), SpecProblem> {
        let mut entries = IndexMap::new();
        let mut height = 0;
        let mut written = HashMap::new();
        while let Some((position, key)) = self.child(place, &mut height)? {
            let Content::Scalar { text: key, quoted } = &key.content else {
                return Err(problem(
                    position,
                    "a key must be text",
                    "put it, or a value that starts with `{`, in quotes",
                ));
            };
            if let Some(first) = written.insert(key.clone(), position) {
                let message = format!("`{}` is given twice, first on line {}", shown_key(key), first.line);
                return Err(problem(position, &message, "keep one"));
            }
            let Some((_, value)) = self.child(place, &mut height)? else { break };
            if key == "<<" && !quoted {
                merge(&mut entries, &value, position)?;
            } else {
                entries.insert(key.clone(), (position, value));
            }
        }
        Ok((Content::Map(entries), height))
    }

    fn spend(&mut self, size: Size, depth: usize, position: Position) -> Result<(), SpecProblem> {
        self.used = Size { nodes: self.used.nodes + size.nodes, text: self.used.text + size.text };
        if depth > MAX_DEPTH {
            return Err(too_deep(position));
        }
        if self.used.nodes > MAX_NODES || self.used.text > MAX_TEXT {
            let message = format!(
                "with its aliases written out, the file is over {MAX_NODES} keys and values or {MAX_TEXT} bytes"
            );
            return Err(problem(position, &message, "make it smaller"));
        }
        Ok(())
    }
}

fn plain(text: &str, dialect: Dialect, position: Position, place: Place) -> Result<Content, SpecProblem> {
    // YAML would take each of these as part of a key or a value.
    let is_comment = |word: &str| match dialect {
        Dialect::Spec => word.starts_with("//") || word.starts_with("/*"),
        Dialect::Compose => word == "//",
    };
    if place.in_brackets && text.split_whitespace().any(is_comment) {
        return Err(slash_comment(position));
    }
    if text.starts_with(char::is_whitespace) {
        return Err(odd_space(position));
    }
    if text.starts_with(['“', '„', '‘']) {
        return Err(problem(position, "this is a typographic quote", "use straight quotes, \" or '"));
    }
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Content::Null,
        _ => Content::Scalar { text: text.to_owned(), quoted: false },
    })
}

/// `<<` adds the entries of other objects, where they are not given already.
fn merge(
    entries: &mut IndexMap<String, (Position, Rc<Node>)>,
    value: &Rc<Node>,
    position: Position,
) -> Result<(), SpecProblem> {
    let sources =
        if let Content::List(items) = &value.content { items.as_slice() } else { std::slice::from_ref(value) };
    for source in sources {
        let Content::Map(source) = &source.content else {
            return Err(problem(position, "`<<` merges only objects", "give it an alias of one, or a list of them"));
        };
        for (key, entry) in source {
            entries.entry(key.clone()).or_insert_with(|| entry.clone());
        }
    }
    Ok(())
}

/// What pasting brings along, on the line where the parser gave up or just before it.
fn stray_text(text: &str, last_line: usize) -> Option<SpecProblem> {
    (1..).zip(text.lines()).take(last_line).skip(last_line.saturating_sub(3)).find_map(|(line, text)| {
        let words = text.trim_start_matches([' ', '\t']);
        let position = Position { line, column: text.len() - words.len() + 1 };
        if text.starts_with("```") {
            Some(problem(position, "this line is a Markdown fence", "remove it, and the one that matches it"))
        } else if words.starts_with("//") || words.starts_with("/*") {
            Some(slash_comment(position))
        } else {
            words.contains(":\u{a0}").then(|| odd_space(position))
        }
    })
}

fn slash_comment(position: Position) -> SpecProblem {
    problem(position, "JSON has no comments", "remove this one, or start it with `#`")
}

fn odd_space(position: Position) -> SpecProblem {
    problem(position, "this line has a no-break or other special space", "type it again with plain spaces")
}

fn syntax(error: &ScanError) -> SpecProblem {
    let position = position(error.marker());
    let fault = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(position),
        ErrorKind::UnexpectedCharacter { character } if character.is_control() => {
            let hint = "remove it, or write it in double quotes as an escape such as \\u007f";
            return problem(position, "there is an invisible control character here", hint);
        }
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabInIndentation
        | ErrorKind::TabAtBlockScalarStart
        | ErrorKind::TabInPlainScalar => {
            return problem(position, "YAML allows no tab here", "indent with spaces");
        }
        // The character may be part of a secret.
        ErrorKind::UnexpectedCharacter { .. } => "this character cannot stand here".to_owned(),
        ErrorKind::UnknownAnchor => "`*` starts an alias, and there is no such anchor".to_owned(),
        _ => error.info(),
    };
    let hint = "check the commas, brackets and indentation here, and put a value with punctuation in quotes";
    problem(position, &format!("not valid JSON or YAML: {fault}"), hint)
}

fn too_deep(position: Position) -> SpecProblem {
    problem(position, &format!("the file is nested more than {MAX_DEPTH} levels deep"), "no key needs so many")
}

fn problem(position: Position, message: &str, hint: &str) -> SpecProblem {
    SpecProblem::new("", message).with_hint(hint).at(position)
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1 }
}
