//! Small files that stand for a great deal, and files that make no sense.

use crate::folder::{Folder, WEB, compose, files};

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|i| line(i) + "\n").collect()
}

#[test]
fn an_alias_bomb_is_refused() {
    let bomb = lines(12, |i| format!("x-{i}: &a{i} [{}]", format!("*a{},", i - 1).repeat(9)));
    compose(&format!("x-0: &a0 lol\n{bomb}{WEB}")).says("error", "aliases written out");
}

#[test]
fn an_interpolation_bomb_is_refused() {
    let doubling = format!("A0=lol\n{}", lines(80, |i| format!("A{i}=$A{0}$A{0}", i - 1)));
    files(&[("compose.yaml", WEB), (".env", &doubling)]).says("error", "over 16 MiB");
    let wide = format!("x-a: {}\n{WEB}", "$A".repeat(100_000));
    files(&[("compose.yaml", &wide), (".env", &format!("A={}", "a".repeat(500_000)))]).says("error", "over 16 MiB");
    compose(&format!("x-a: {}{}\n{WEB}", "${A:-".repeat(10_000), "}".repeat(10_000)))
        .says("error", "nested more than 16");
}

#[test]
fn cycles_are_refused() {
    compose("include: [compose.yaml]").says("error", "in a cycle");
    files(&[("compose.yaml", "include: [a/b.yaml]"), ("a/b.yaml", "include: [../a/../compose.yaml]")])
        .says("error", "a/b.yaml:1: include");
    compose("services: {a: {extends: b}, b: {extends: a}}").says("error", "in a cycle");
    compose("services: {a: {extends: {file: compose.yaml, service: a}}}").says("error", "in a cycle");
}

#[test]
fn includes_that_fan_out_are_read_once_or_refused() {
    let chain = |entry: fn(usize, usize) -> String, depth: usize| {
        let folder = Folder::with(&[("compose.yaml", "include: [0.yaml]"), (&format!("{depth}.yaml"), WEB)]);
        for level in 0..depth {
            folder.write(&format!("{level}.yaml"), &format!("include:\n{}", lines(9, |copy| entry(level + 1, copy))));
        }
        folder.load(|r| r)
    };
    assert_eq!(chain(|next, _| format!("- {next}.yaml"), 12).services(), ["web"]);
    chain(|next, _| format!("- {next}.yaml"), 30).says("error", "more than 16 deep");
    let many = lines(2000, |i| format!("- {{path: a.yaml, project_directory: d{i}}}"));
    files(&[("compose.yaml", &format!("include:\n{many}")), ("a.yaml", "{}")]).says("error", "over 16 MiB");
}

#[test]
fn extends_and_env_files_cannot_multiply_without_end() {
    let base = format!("services:\n  base: {{image: a, expose: [{}]}}\n", "1,".repeat(10_000));
    compose(&(base + &lines(90, |i| format!("  s{i}: {{extends: base}}")))).says("error", "over 16 MiB");
    compose(&format!("services:\n{}", lines(40, |i| format!("  s{i}: {{extends: s{}}}", i + 1))))
        .says("error", "more than 32 deep");
    let text = format!("services: {{web: {{image: a, env_file: [{}]}}}}", "a,".repeat(10_000));
    files(&[("compose.yaml", &text), ("a", &format!("A={}", "a".repeat(100_000)))]).says("error", "over 16 MiB");
}

#[test]
fn counts_and_sizes_have_their_limits() {
    let services = |count| compose(&format!("services:\n{}", lines(count, |i| format!("  s{i}: {{image: a}}"))));
    services(21).says("warning", "takes 20 by default");
    services(101).says("error", "more than 100");
    compose(&" ".repeat(2 << 20)).says("error", "1048576 bytes");
    let flood = compose(&format!("services:\n  web:\n{}", lines(1500, |i| format!("    k{i}: v"))));
    assert_eq!(flood.says("error", "there are more findings").0.findings.len(), 1001);
}

#[test]
fn no_mangling_of_a_file_panics_or_puts_control_characters_in_a_finding() {
    let text = include_str!("../../../../examples/wordpress/compose.yaml");
    let pieces = [
        ":",
        "$",
        "${",
        "}",
        "'",
        "\"",
        "é",
        "\n",
        " ",
        "- ",
        "[",
        "/",
        "\\",
        "#",
        "=",
        "!reset ",
        "\"\\e[2J\"",
        "~",
        "*",
        "-",
    ];
    let (folder, mut random) = (Folder::with(&[]), fastrand::Rng::with_seed(1));
    let mut mangled = |text: &str| {
        let mut chars: Vec<_> = text.chars().map(String::from).collect();
        for _ in 0..2 {
            let place = random.usize(..chars.len());
            chars[place] = pieces[random.usize(..pieces.len())].to_owned();
        }
        chars.concat()
    };
    for _ in 0..400 {
        folder.write("compose.yaml", &mangled(text));
        folder.write(
            ".env",
            &mangled("DB_PASSWORD=\"a\\n${SIZE:-b}\" # c\nBLOG_DOMAIN='a.example.com'\nexport OTHER=x\n"),
        );
        let report = folder.load(|r| r).report();
        assert!(!report.contains(|c: char| c.is_control() && c != '\n'), "{report}");
    }
}
