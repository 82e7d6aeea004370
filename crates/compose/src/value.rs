//! Compose's data once variables are filled in. Every value knows where it came from, through any merge.

use std::{path::PathBuf, rc::Rc};

use indexmap::IndexMap;
use purser_core::spec::{Position, tree::Merging};

use crate::variables::{Scope, Unset};

/// What a value counts for against an import's allowance, besides its text.
pub(crate) const VALUE_BYTES: usize = 100;

#[derive(Clone)]
pub(crate) struct Value {
    pub(crate) file: Rc<File>,
    /// That of its key, if it has one.
    pub(crate) position: Position,
    pub(crate) merging: Merging,
    pub(crate) kind: Kind,
}

pub(crate) type Map = IndexMap<String, Value>;

#[derive(Clone)]
pub(crate) enum Kind {
    Null,
    /// Its variables could not be filled in, which has been reported.
    Broken,
    Text(Scalar),
    List(Vec<Value>),
    Map(Map),
}

#[derive(Clone, Default)]
pub(crate) struct Scalar {
    pub(crate) text: String,
    /// The text as written, if variables changed it. Messages quote this, since a variable may be secret.
    pub(crate) written: Option<String>,
    pub(crate) unset: Vec<Unset>,
    /// Whether it holds a variable's value.
    pub(crate) is_filled: bool,
    /// Whether it holds one that must not be shown or sent before a plan is approved.
    pub(crate) is_withheld: bool,
}

/// A Compose file, and what its values are understood against.
pub(crate) struct File {
    pub(crate) label: String,
    /// Where its relative paths start.
    pub(crate) folder: PathBuf,
    pub(crate) scope: Rc<Scope>,
}

impl Value {
    /// Another value in the same place.
    pub(crate) fn with(&self, kind: Kind) -> Self {
        Self { file: self.file.clone(), position: self.position, merging: Merging::Merge, kind }
    }

    pub(crate) fn with_text(&self, text: &str) -> Self {
        self.with(Kind::Text(Scalar { text: text.to_owned(), ..Scalar::default() }))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.as_map()?.get(key)
    }

    pub(crate) fn as_map(&self) -> Option<&Map> {
        if let Kind::Map(map) = &self.kind { Some(map) } else { None }
    }

    pub(crate) fn as_map_mut(&mut self) -> Option<&mut Map> {
        if let Kind::Map(map) = &mut self.kind { Some(map) } else { None }
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Kind::Text(scalar) = &self.kind { Some(&scalar.text) } else { None }
    }

    /// Every text in it, at any depth.
    pub(crate) fn scalars(&self) -> Vec<&Scalar> {
        match &self.kind {
            Kind::Null | Kind::Broken => Vec::new(),
            Kind::Text(scalar) => vec![scalar],
            Kind::List(items) => items.iter().flat_map(Self::scalars).collect(),
            Kind::Map(map) => map.values().flat_map(Self::scalars).collect(),
        }
    }

    pub(crate) fn is_withheld(&self) -> bool {
        self.scalars().iter().any(|scalar| scalar.is_withheld)
    }

    /// What a copy of it costs.
    pub(crate) fn bytes(&self) -> usize {
        VALUE_BYTES
            + match &self.kind {
                Kind::Null | Kind::Broken => 0,
                Kind::Text(scalar) => {
                    scalar.text.len()
                        + scalar.written.as_ref().map_or(0, String::len)
                        + scalar.unset.len() * VALUE_BYTES
                }
                Kind::List(items) => items.iter().map(Self::bytes).sum(),
                Kind::Map(map) => map.iter().map(|(key, value)| key.len() + value.bytes()).sum(),
            }
    }
}
