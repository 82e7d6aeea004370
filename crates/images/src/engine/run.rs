//! Running a program that this machine lacks, from its image.

use tokio::process::Command;

use super::{Engine, Program, process};

impl Engine {
    /// A command that runs an image once, as the container `name`. The caller adds the program's arguments, and the
    /// values of these variables. Buildah has no such command.
    pub fn run_command(&self, name: &str, image: &str, variables: &[&str]) -> Option<Command> {
        let mut command = self.command(&["run", "--rm", "--network=host", "--log-driver=none", "--name", name]);
        command.args(variables.iter().map(|variable| format!("--env={variable}"))).arg(image);
        (self.program != Program::Buildah).then_some(command)
    }

    /// Ends a container, which outlives the command that started it.
    pub async fn remove_container(&self, name: &str) {
        process::answer(self.command(&["rm", "--force", name])).await;
    }
}
