//! What a slip of the hand gets.

use super::{assert_screens, screen, with_a_running_project};
use crate::user::User;

#[test]
fn a_mistyped_command_gets_the_nearest_right_one() {
    let user = User::new();
    let lines = ["deploy", "destroy blog", "--network sandbox stauts", "domain lokup a.example", "frobnicate"];
    assert_screens("mistyped_commands", &lines.map(|line| screen(&user, line)));
}

#[test]
fn a_mistyped_or_missing_app_gets_the_way_to_the_right_one() {
    let user = with_a_running_project();
    let lines = ["status guestbok", "down guestbok --network sandbox", "down"];
    let elsewhere = screen(&User::new(), "status");
    assert_screens("mistyped_apps", &[&lines.map(|line| screen(&user, line))[..], &[elsewhere]].concat());
}

#[test]
fn a_hint_names_the_flag_to_type() {
    let user = User::new();
    let lines = ["up hello.json", "up hello.json --size docker-smal", "up --image a/b:1", "up hello.json --wait 5"];
    assert_screens("hints", &lines.map(|line| screen(&user, line)));
}
