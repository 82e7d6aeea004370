//! Interpolation, `.env` and `env_file`.

use serde_json::{Value, json};

use crate::folder::{Folder, Import, files, web};

fn expanded(template: &str) -> Import {
    let text = json!({"services": {"web": {"image": "app", "environment": {"X": template}}}}).to_string();
    files(&[("compose.yaml", &text), (".env", "SET=hunter2\nBLANK=")])
}

fn env_file(text: &str) -> Import {
    files(&[("compose.yaml", "services: {web: {image: app, env_file: web.env}}"), ("web.env", text)])
}

#[test]
fn every_form_of_interpolation_gives_what_docker_gives() {
    for (template, value) in [
        ("$SET/${SET}x", "hunter2/hunter2x"),
        ("$$SET $${SET} $$$SET $ $1 a$", "$SET ${SET} $hunter2 $ $1 a$"),
        ("${SET:-d} ${BLANK:-d} ${NONE:-d}", "hunter2 d d"),
        ("${SET-d} ${BLANK-d} ${NONE-d}", "hunter2  d"),
        ("${SET:+r} ${BLANK:+r} ${NONE:+r}", "r  "),
        ("${SET+r} ${BLANK+r} ${NONE+r}", "r r "),
        ("${SET:?no} ${BLANK?no}", "hunter2 "),
        ("${NONE:-${BLANK:-a${SET}}}z", "ahunter2z"),
        ("${SET:-${NONE:?unused}} ${NONE:-{a}} ${NONE:-a}b} ${NONE:-é:-?}", "hunter2 {a} ab} é:-?"),
    ] {
        assert_eq!(expanded(template).hides("not set").web()["env"]["X"], value, "{template}");
    }
}

#[test]
fn a_missing_or_malformed_variable_is_reported_with_its_place() {
    expanded("${BLANK:?give a ${SET}}")
        .says("error", "compose.yaml:1: web: environment: `BLANK` needs a value (give a")
        .hides("hunter2");
    expanded("${NONE?}").says("error", "`NONE` needs a value");
    for template in ["${", "${}", "${1A}", "${SET", "${SET:}", "${SET/a/b}", "${SETé}"] {
        expanded(template).says("error", "write `$$`");
    }
    assert_eq!(expanded("a${NONE}b").says("warning", "`NONE` is not set").web()["env"]["X"], "ab");
}

#[test]
fn a_password_cut_short_at_a_dollar_sign_is_reported_but_not_shown() {
    expanded("pa$SWORD9").says("warning", "write `$$`").hides("SWORD9");
    env_file("A=$ecret9").says("warning", "web.env:1: A:").hides("ecret9");
}

#[test]
fn a_blank_that_is_not_deployed_is_not_reported() {
    let text = "x-unused: $A\nservices: {web: {image: $B}, off: {image: $C, profiles: [p]}}";
    files(&[("compose.yaml", text), ("compose.override.yaml", "services: {web: {image: app}}")])
        .hides("not set")
        .spec();
}

#[test]
fn quotes_and_comments_do_not_end_up_in_secrets() {
    let text = "services: {web: {image: app, environment: [A, 'B=${B}']}}";
    let import = files(&[("compose.yaml", text), (".env", "A=\"x\\ny\"\nB=50 # note\n")]);
    assert_eq!(import.web()["env"], json!({"A": "x\ny", "B": "50"}));
}

#[test]
fn an_env_file_is_read_in_composes_dialect() {
    for (line, value) in [
        ("export X = a b  ", "a b"),
        ("X: a:b=c", "a:b=c"),
        ("X=a#b", "a#b"),
        ("X=#fff", "#fff"),
        ("X= # nothing", ""),
        ("X=a\t# note", "a"),
        (r"X=a\nb", r"a\nb"),
        (r#"X="a # b" # note"#, "a # b"),
        (r#"X="\t\\n \"q\" \$A \q""#, "\t\\n \"q\" $A \\q"),
        (r"X='$A \n \$ it\'s'", r"$A \n \$ it's"),
        ("X='one\n# two\n'", "one\n# two\n"),
        ("A=1\nX=${A}-${B:-2}-$$A", "1-2-$A"),
        ("X=1\n\n  # X=2\nX=3", "3"),
    ] {
        assert_eq!(env_file(line).web()["env"]["X"], value, "{line}");
    }
}

#[test]
fn a_broken_env_file_is_refused_by_line_without_its_text() {
    for (text, cause) in [
        ("A=1\nB=\"hunter2\nC=3", "web.env:2: a quote"),
        ("A='1\n2'\nB=\"a\"hunter2", "web.env:3: text follows"),
        ("\n\nmy hunter2 password", "web.env:3: this line is not"),
    ] {
        env_file(text).says("error", cause).hides("hunter2");
    }
    env_file("A=“x”").says("warning", "typographic");
}

#[test]
fn the_callers_variables_win_and_dotenv_reaches_a_container_only_when_named() {
    let text = "services: {web: {image: app, environment: [A, B, 'C=$C', UNSET]}}";
    let folder =
        Folder::with(&[("compose.yaml", text), (".env", "A=file\nB=$A\nC=c\nOTHER=x"), ("live.env", "B=live\nC=")]);
    let import = folder.load(|r| r.variables([("A", "given"), ("UNUSED", "x")])).says("warning", "`UNSET`");
    assert_eq!(import.web()["env"], json!({"A": "given", "B": "given", "C": "c"}));
    assert_eq!(import.0.spec.unwrap().origin().variables, ["A", "B", "C"]);
    assert_eq!(folder.load(|r| r.env_file("live.env")).web()["env"], json!({"B": "live", "C": ""}));
    folder.load(|r| r.env_file("absent.env")).says("error", "cannot read absent.env");
}

#[test]
fn environment_wins_over_later_files_which_win_over_earlier_ones() {
    let text = "services:\n  web:\n    image: app\n    environment: {C: own, D: }\n    env_file:\n      - a.env\n      \
                - {path: b.env, format: raw}\n      - {path: c.env, required: false}";
    let import = files(&[("compose.yaml", text), ("a.env", "A=$C\nB=a\nC=a\nD=a"), ("b.env", "B=\"$b\" # c")]);
    assert_eq!(import.says("note", "`c.env`").web()["env"], json!({"A": "own", "B": "\"$b\" # c", "C": "own"}));
    web("env_file: absent.env").says("error", "compose.yaml:4: web: env_file: cannot read `absent.env`");
}

#[test]
fn every_value_is_a_string_as_it_was_spelt() {
    let env: Value = web("environment: {A: 1.10, B: True, C: no, D: 0755, a.b: ''}").web()["env"].take();
    assert_eq!(env, json!({"A": "1.10", "B": "true", "C": "no", "D": "0755", "a.b": ""}));
    web("environment:\n  - A: b").says("error", "write `- NAME=value`");
}

#[test]
fn no_finding_holds_a_variables_value() {
    let keys = [
        "ports: [$S]",
        "volumes: ['./$S:/etc/a.conf', '$S:/b']",
        "env_file: $S",
        "environment: [$S]",
        "init: $S",
        "user: a $S",
        "secrets: [$S]",
        "tmpfs: /dev/$S",
        "scale: $S",
        "command: \"'$S\"",
        "extends: $S",
        "healthcheck: {test: [$S], interval: $S}",
        "stop_grace_period: $S",
        "profiles: [$S]",
    ];
    for key in keys {
        let import =
            files(&[("compose.yaml", &format!("services:\n  web:\n    image: app\n    {key}")), (".env", "S=hunter2")]);
        assert!(import.hides("hunter2").0.findings.iter().any(|finding| finding.service.is_some()), "{key}");
    }
}

#[test]
fn a_wrong_setting_is_quoted_as_it_was_written() {
    for value in ["hunter2".to_owned(), "hunter2".repeat(20), "' hunter2 '".to_owned()] {
        let load = |key: &str| {
            let text = format!("services: {{web: {{image: app, ports: ['80:80']}}}}\nx-purser:\n  {key}: ${{S}}");
            files(&[("compose.yaml", &text), (".env", &format!("S={value}"))]).hides("hunter2")
        };
        load("domain").says("error", "`${S}` is not a domain");
        load("provider").says("error", "x-purser.provider");
        load("domain: app.example.com\n  service").says("error", "there is no service `${S}`");
    }
}

#[test]
fn the_wallets_secrets_never_reach_a_spec() {
    let dotenv = "COSMOS_MNEMONIC=hunter2\nA=1";
    let load = |keys: &str, dotenv: &str| {
        let text = format!(
            "services: {{web: {{image: app, {keys}}}}}\nsecrets: {{f: {{file: .env}}, e: \
             {{environment: COSMOS_MNEMONIC}}}}"
        );
        Folder::with(&[("compose.yaml", &text), (".env", dotenv)])
            .load(|r| r.variables([("MANIFEST_KEY_PASSWORD", "hunter2")]))
    };
    for keys in ["environment: {X: '${COSMOS_MNEMONIC:-x}'}", "environment: [MANIFEST_KEY_PASSWORD]", "secrets: [e]"] {
        load(keys, dotenv).says("error", "a secret of purser's own").hides("hunter2");
    }
    for keys in ["secrets: [f]", "volumes: ['./.env:/app/.env']"] {
        load(keys, dotenv).says("error", "holds a wallet").hides("hunter2");
    }
    load("environment: [B]", "COSMOS_MNEMONIC=hunter2\nB=$COSMOS_MNEMONIC").says("error", "a secret of purser's own");
    assert_eq!(load("env_file: .env", dotenv).says("warning", "COSMOS_MNEMONIC").web()["env"], json!({"A": "1"}));
    web(&format!("environment: {{SEED: {}}}", "word ".repeat(12)))
        .says("warning", "`SEED` looks like a recovery phrase");
}

#[test]
fn too_many_variables_are_refused_with_how_many_are_blank() {
    let with_options = |count: usize, value: &str| {
        let options: String = (0..count).map(|index| format!("SETTING_{index}={value}\n")).collect();
        let service = "services: {web: {image: app, env_file: sample.env}}";
        files(&[("compose.yaml", service), ("sample.env", &format!("{options}MODE=live"))])
    };
    let blank = with_options(280, "").says("error", "281 variables").says("error", "280 of them are blank");
    assert_eq!(blank.report().matches("error").count(), 1);
    with_options(280, "1").says("error", "remove at least 25");
    assert_eq!(with_options(255, "").web()["env"].as_object().unwrap().len(), 256);
}
