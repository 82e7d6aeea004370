//! What a tool is, and how it describes itself.

use purser_operations::{
    Answer, Call, Declaration, Effect, Failure, JournalUse, Operation, argument_schema, operations::Resume,
    read_arguments,
};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::{result_schema::result_schema, upstream::Translation};

const POLLING: &str = " It returns a job_id while it waits for the user or works: pass that to wait_for_job.";

/// One tool. Its JSON form is an entry of MCP's `tools/list`.
pub struct Tool {
    pub(crate) declaration: &'static Declaration,
    /// How its names differ from those of the operations, if it is one of upstream's.
    pub(crate) translation: Option<Translation>,
    pub(crate) input_schema: fn() -> Value,
    pub(crate) output_schema: fn(list_key: &str) -> Value,
    pub(crate) read: fn(&Map<String, Value>) -> Result<ToolCall, Failure>,
}

/// A call of a tool, whose arguments are in order.
pub enum ToolCall {
    /// It needs the network: give it to [`Connection::answer`](crate::Connection::answer).
    Pending(Box<dyn Call>),
    /// Its arguments were enough, so nothing had to be opened.
    Answered(Answer),
}

impl Tool {
    pub(crate) fn of_operation<O: Operation>() -> Self {
        Self {
            declaration: O::DECLARATION,
            translation: None,
            input_schema: argument_schema::<O>,
            output_schema: result_schema::<O::Output>,
            read: |arguments| Ok(ToolCall::Pending(Box::new(read_arguments::<O>(arguments)?))),
        }
    }

    /// The name that it is called by.
    pub fn name(&self) -> &'static str {
        self.declaration.name
    }

    /// What it does, for a model that knows nothing of Manifest.
    pub fn description(&self) -> &'static str {
        self.declaration.description
    }

    /// Whether it only reads.
    pub fn is_read_only(&self) -> bool {
        self.declaration.effect == Effect::Reads
    }

    /// Whether it may spend or change an app, and so asks a person first.
    pub fn asks_first(&self) -> bool {
        asks_first(self.declaration)
    }

    /// Its entry of `tools/list` where a call gives a job to poll, which the output schema would not allow.
    pub fn entry_as_job(&self) -> Value {
        let mut entry = json!(self);
        entry.as_object_mut().map(|entry| entry.shift_remove("outputSchema"));
        if self.asks_first() {
            entry["description"] = format!("{}{POLLING}", self.description()).into();
        }
        entry
    }

    /// Whether this is the tool to call for an operation.
    pub fn serves(&self, operation: &Declaration) -> bool {
        match &self.translation {
            Some(translation) => translation.serves.iter().any(|served| served.operation == operation),
            None => self.declaration == operation,
        }
    }

    /// Checks a call's arguments.
    pub fn read(&self, arguments: &Map<String, Value>) -> Result<ToolCall, Failure> {
        (self.read)(arguments)
    }

    /// An answer's document as the tool's result, which MCP requires to be an object.
    pub fn result(&self, document: Value) -> Value {
        if document.is_object() { document } else { json!({self.list_key(): document}) }
    }

    fn list_key(&self) -> &'static str {
        if self.declaration == Resume::DECLARATION { "operations" } else { self.name() }
    }

    /// MCP's hints about its behaviour.
    fn annotations(&self) -> Value {
        let is_open = self.translation.as_ref().is_none_or(|translation| !translation.stays_on_this_machine);
        match self.declaration.effect {
            Effect::Reads => json!({"readOnlyHint": true, "idempotentHint": true, "openWorldHint": is_open}),
            Effect::Changes { destroys, is_idempotent, .. } => json!({
                "readOnlyHint": false,
                "destructiveHint": destroys,
                "idempotentHint": is_idempotent,
                "openWorldHint": is_open,
            }),
        }
    }
}

/// Whatever spends or changes an app is recorded in the journal.
pub(crate) fn asks_first(declaration: &Declaration) -> bool {
    declaration.effect != Effect::Reads && declaration.journal != JournalUse::Unused
}

impl Serialize for Tool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({
            "name": self.name(),
            "title": self.declaration.title,
            "description": self.description(),
            "inputSchema": (self.input_schema)(),
            "outputSchema": (self.output_schema)(self.list_key()),
            "annotations": self.annotations(),
            "_meta": {"manifest": {"v": 1, "broadcasts": self.asks_first(), "estimable": false}},
        })
        .serialize(serializer)
    }
}
