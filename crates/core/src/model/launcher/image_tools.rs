//! Which programs an image has, as far as its configuration shows. Reading its layers would take minutes.
//!
//! Only a sign that a program is there counts. An image that gives none gets BusyBox, which is never wrong.

use purser_protocol::{ImageStart, manifest::Service};

const SHELLS: [&str; 5] = ["sh", "/bin/sh", "bash", "/bin/bash", "/usr/bin/bash"];
/// Debian and Ubuntu always have Perl and Bash, and Alpine has BusyBox's `nc`.
const SIGNS_OF_NETWORK_TOOLS: [&str; 6] = ["apt-get ", "debian", "ubuntu", "apk add", "alpine-minirootfs", "busybox"];

pub(super) fn has_shell(image: &ImageStart, service: &Service) -> bool {
    let checks_with_shell =
        service.health_check.as_ref().is_some_and(|check| check.test.first().is_some_and(|kind| kind == "CMD-SHELL"));
    let programs = [&service.command, &service.args, &image.entrypoint, &image.command].map(|words| words.first());
    let starts_with_shell =
        programs.into_iter().flatten().any(|program| SHELLS.contains(&program.as_str()) || program.ends_with(".sh"));
    let was_built_with_shell = image.history.iter().any(|step| shows_shell(step));
    checks_with_shell
        || starts_with_shell
        || (was_built_with_shell && !image.history.iter().any(|step| removes_shell(step)))
}

/// Whether it can open a port and call one, as a failed job and those that wait for it must.
pub(super) fn has_network_tools(image: &ImageStart) -> bool {
    let has_sign = |step: &String| SIGNS_OF_NETWORK_TOOLS.iter().any(|sign| step.to_ascii_lowercase().contains(sign));
    image.history.iter().any(has_sign)
}

/// An image's history holds only the steps of its last stage and its bases.
fn shows_shell(step: &str) -> bool {
    // Older builders put a shell before every step, and mark those that ran nothing or ran without one.
    let ran_shell = step.contains("/bin/sh -c ") && !step.contains("#(nop)") && !step.contains("/bin/sh -c [");
    ran_shell || SHELLS.iter().any(|shell| step.contains(&format!("CMD [\"{shell}\"]")))
}

fn removes_shell(step: &str) -> bool {
    step.split(['&', ';', '\n']).any(|command| {
        let mut removed = command.split_whitespace().skip_while(|word| *word != "rm");
        removed.any(|path| ["/bin", "/bin/*", "/bin/sh", "/usr/bin/sh", "/bin/busybox"].contains(&path))
    })
}
