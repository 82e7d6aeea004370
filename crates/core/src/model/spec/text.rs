//! A spec as it stands in a file.

use std::{collections::HashMap, fmt};

use purser_protocol::{
    SkuUuid,
    manifest::{self, FredPolicy, child_path},
};
use serde_json::Value;

use super::{
    AppSpec, Position, SpecError, SpecProblem, check,
    tree::{self, Content, Dialect, Node},
};

/// JSON or YAML that has been read but not yet checked, and that remembers where each key stood.
///
/// A value without quotes takes its field's type, so `PORT: 8080` and `VERSION: 1.10` are the strings
/// that they look like.
#[derive(Clone)]
pub struct SpecText {
    value: Value,
    positions: HashMap<String, Position>,
    has_default_size: bool,
}

impl SpecText {
    /// The longest text that is read.
    pub const MAX_BYTES: usize = 1 << 20;

    /// Reads one JSON or YAML document.
    pub fn parse(text: &str) -> Result<Self, SpecError> {
        let refuse = |message: &str, hint: &str| SpecError::from(SpecProblem::new("", message).with_hint(hint));
        if text.len() > Self::MAX_BYTES {
            return Err(refuse(&format!("the spec is over {} bytes", Self::MAX_BYTES), "make it smaller"));
        }
        if text.contains('\0') {
            return Err(refuse("the spec holds NUL characters", "save it as UTF-8 text"));
        }
        let root = tree::parse(text.trim_start_matches('\u{feff}'), Dialect::Spec)?.pop();
        let root =
            root.ok_or_else(|| refuse("the spec is empty", "give at least an `image`, a `port` and a `size`"))?;
        let mut positions = HashMap::new();
        let value = convert(&root, &mut Vec::new(), "", &mut positions);
        Ok(Self { value, positions, has_default_size: false })
    }

    /// Reads a spec that was given as data by the rules of a file. Its problems have no positions.
    #[doc(hidden)]
    pub fn from_json(spec: &Value) -> Result<Self, SpecError> {
        // JSON leaves some characters bare that a file may hold only as escapes.
        let escape = |letter: char| match letter {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                format!("\\u{:04x}", u32::from(letter))
            }
            _ => letter.to_string(),
        };
        let text: String = spec.to_string().chars().map(escape).collect();
        Ok(Self { positions: HashMap::new(), ..Self::parse(&text)? })
    }

    /// Replaces the app's size, and drops any `skuUuid`, which would win over it. A service keeps its own.
    ///
    /// A SKU's id becomes the `skuUuid`.
    #[doc(hidden)]
    pub fn set_size(&mut self, size: &str) {
        if let Value::Object(document) = &mut self.value {
            document.retain(|key, _| !matches!(key.as_str(), "skuUuid" | "sku_uuid"));
            document.insert("size".to_owned(), size.into());
            if size.parse::<SkuUuid>().is_ok() {
                document.insert("skuUuid".to_owned(), size.into());
            }
            self.positions.remove("size");
            self.has_default_size = false;
        }
    }

    /// Gives the app this size if it needs one and has none.
    #[doc(hidden)]
    pub fn default_size(&mut self, size: &str) {
        if let Value::Object(document) = &mut self.value
            && document.get("size").is_none_or(Value::is_null)
            && check::own_size(document).is_none()
        {
            document.insert("size".to_owned(), size.into());
            self.positions.remove("size");
            self.has_default_size = true;
        }
    }

    /// The spec, or its problems with their positions.
    pub fn spec(&self) -> Result<AppSpec, SpecError> {
        let spec = AppSpec::from_value(self.value.clone()).map_err(|error| self.locate(error.problems))?;
        Ok(AppSpec { has_default_size: self.has_default_size, ..spec })
    }

    /// Like [`SpecText::spec`], but also refuses what a provider under `policy` would not run.
    pub fn check(&self, policy: FredPolicy) -> Result<AppSpec, SpecError> {
        let spec = self.spec()?;
        let problems = manifest::validate(spec.manifest_json(spec.name()).as_bytes(), policy);
        if problems.is_empty() { Ok(spec) } else { Err(self.locate(problems.into_iter().map(Into::into).collect())) }
    }

    /// Where the key at a problem's path stands; for one that is missing, where its parent does.
    #[doc(hidden)]
    pub fn position(&self, path: &str) -> Option<Position> {
        let parents = path.rmatch_indices(['.', '[']).map(|(end, _)| &path[..end]);
        [path].into_iter().chain(parents).find_map(|path| self.positions.get(path).copied())
    }

    fn locate(&self, mut problems: Vec<SpecProblem>) -> SpecError {
        for problem in &mut problems {
            let alias = check::ALIASES.iter().find(|(_, key)| *key == problem.path);
            problem.position = self.position(&problem.path).or_else(|| self.position(alias?.0));
        }
        problems.sort_by_key(|problem| (problem.position.is_none(), problem.position));
        SpecError { problems }
    }
}

impl fmt::Debug for SpecText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpecText").finish_non_exhaustive()
    }
}

/// The depth of the deepest field, `services.web.jobs[0].env.NAME`.
const DEEPEST_FIELD: usize = 6;

fn convert<'n>(
    node: &'n Node,
    keys: &mut Vec<&'n str>,
    path: &str,
    positions: &mut HashMap<String, Position>,
) -> Value {
    // These hold anchors and editors' settings.
    let at_top = keys.is_empty();
    let is_note = |key: &str| at_top && (key.starts_with("x-") || key == "$schema");
    if let Content::Scalar { text, quoted } = &node.content {
        return typed(text, *quoted, keys);
    }
    if keys.len() > DEEPEST_FIELD {
        // Its parent is refused as it is, for being a collection.
        return Value::Null;
    }
    let mut child = |key: &'n str, path: String, position: Position, node: &'n Node| {
        keys.push(key);
        let value = convert(node, keys, &path, positions);
        keys.pop();
        positions.entry(path).or_insert(position);
        value
    };
    match &node.content {
        Content::List(items) => {
            items.iter().enumerate().map(|(i, item)| child("", format!("{path}[{i}]"), item.position, item)).collect()
        }
        Content::Map(entries) => entries
            .iter()
            .filter(|(key, _)| !is_note(key))
            .map(|(key, (position, value))| (key.clone(), child(key, child_path(path, key), *position, value)))
            .collect(),
        Content::Null | Content::Scalar { .. } => Value::Null,
    }
}

/// A scalar as the type that its field has. One that does not fit stays text, to be refused with its path.
fn typed(text: &str, quoted: bool, keys: &[&str]) -> Value {
    let field = if let ["services", _, field @ ..] = keys { field } else { keys };
    let number = || text.strip_suffix(".0").unwrap_or(text).parse::<i64>().ok().map(Value::from);
    let value = match field {
        ["port" | "replicas"] | ["health_check", "retries"] | ["ports", _, "host_port"] => number(),
        ["job", "attempts"] | ["jobs", _, "attempts"] | ["backup", "keep"] => number(),
        ["stop_grace_period"] | ["health_check", "interval" | "timeout" | "start_period"] if !quoted => number(),
        ["init" | "supervise"] | ["ports", _, "ingress"] | ["files", _, "secret" | "folder"] => {
            match text.to_ascii_lowercase().as_str() {
                "true" | "yes" | "on" => Some(true.into()),
                "false" | "no" | "off" => Some(false.into()),
                _ => None,
            }
        }
        _ => None,
    };
    value.unwrap_or_else(|| text.into())
}
