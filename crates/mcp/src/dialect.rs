//! How a hint names a tool or an argument to a model.

use purser_operations::{Argument, Chore, Dialect, Suggestion};

use crate::{Tool, toolbox};

/// The words for a call of one tool. A hint names what a model must really call, as in `app_status(lease_uuid=blog)`.
pub struct ToolDialect(pub &'static Tool);

impl Dialect for ToolDialect {
    fn command(&self, suggestion: &Suggestion) -> String {
        let operation = suggestion.declaration;
        let Some(tool) = toolbox::tools().iter().find(|tool| tool.serves(operation)) else {
            return in_a_terminal(&suggestion.words());
        };
        let action = tool.translation.as_ref().and_then(|translation| translation.action_for(operation));
        let mut arguments: Vec<_> = action.map(|action| format!("action={action}")).into_iter().collect();
        for argument in &suggestion.arguments {
            arguments.push(format!("{}={}", name_in(tool, argument), argument.value.as_deref().unwrap_or("true")));
        }
        if arguments.is_empty() {
            return format!("`{}`", tool.name());
        }
        format!("`{}({})`", tool.name(), arguments.join(", "))
    }

    fn argument(&self, argument: &Argument) -> String {
        let name = name_in(self.0, argument);
        match &argument.value {
            Some(value) => format!("`{name}={value}`"),
            None => format!("`{name}`"),
        }
    }

    fn chore(&self, chore: &Chore) -> Option<String> {
        match chore {
            // Abandoning an operation loses track of a payment, so a model is not led to propose it.
            Chore::Abandon(_) => None,
            // The user accepts a risk in the form, or on the card.
            Chore::AcceptRisk(_) => None,
            _ => Some(chore.with_program(in_a_terminal)),
        }
    }
}

fn name_in(tool: &Tool, argument: &Argument) -> &'static str {
    tool.translation.as_ref().map_or(argument.name, |translation| translation.name_of(argument.name))
}

fn in_a_terminal(words: &str) -> String {
    format!("`purser {words}` in a terminal")
}
