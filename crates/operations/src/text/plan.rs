//! A plan or a question, as a person reads it before answering.

use purser_core::{Action, Plan, Prompt};

use super::{Screen, View};

/// What changes, what that costs, and what the reader can act on.
pub fn plan_screen(plan: &Plan, _view: View<'_>) -> Screen {
    let mut screen = Screen::default();
    screen.say(format!("{}\n\n{}", plan.text, plan.recap));
    screen
}

/// The question of any other change.
pub fn question_screen(prompt: &Prompt, _view: View<'_>) -> Screen {
    let mut screen = Screen::default();
    screen.say(&prompt.text);
    screen
}

/// What confirming a plan does, in one word with a capital.
pub fn verb_of(plan: &Plan) -> &'static str {
    match plan.action {
        Action::Updated => "Update",
        Action::Replaced => "Replace",
        _ => "Deploy",
    }
}
