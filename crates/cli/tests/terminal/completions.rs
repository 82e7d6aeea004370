//! `purser completions`.

use std::process::Command;

use crate::user::User;

#[test]
fn each_shell_gets_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        User::new()
            .run(&format!("completions {shell}"))
            .exits(0)
            .prints("rollback")
            .prints("accept-risk")
            .hides("relay-tools");
    }
    User::new().run("completions csh").exits(2).says("bash");
}

#[test]
#[ignore = "end-to-end: needs bash"]
fn bash_completes_a_command_and_a_flags_value() {
    let user = User::new();
    user.write("completions", user.run("completions bash").exits(0).stdout);
    for (words, expected) in [("purser doc", "doctor"), ("purser up --network m", "mainnet")] {
        let ask = format!(
            r#"source "$0"
            COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _purser purser "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        let output = Command::new("bash").args(["-c", &ask]).arg(user.path("completions")).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), expected, "{output:?}");
    }
}
