//! Hiding a manifest's secrets in other text.

use base64::{Engine, prelude::BASE64_STANDARD};
use purser_protocol::secrets::Scrubber;
use serde_json::{Value, json};

fn scrub(manifest: &Value, text: &str) -> String {
    Scrubber::new([manifest.to_string()]).scrub(text)
}

fn with_variable(name: &str, value: &str) -> Value {
    json!({"image": "app:1", "env": {name: value}})
}

#[test]
fn a_secret_is_hidden_whatever_its_variable_is_called() {
    for (name, value) in [
        ("MYSQL_PWD", "swordfish"),
        ("PGPASS", "swordfish"),
        ("REDISCLI_AUTH", "swordfish"),
        ("PASSWORD_DB", "swordfish"),
        ("SECRET_KEY_BASE", "swordfish"),
        ("NONCE_SALT", "a long salt, with spaces"),
        ("DOOR_PIN", "4821"),
        ("DB_PASSWORD_1", "88887777"),
        ("adminPass", "swordfish"),
        ("SMTPPASS", "swordfish"),
        ("ROOTPW", "swordfish"),
        ("TOKEN_STORE", "Zx9$kk2!Lm"),
        ("MASTER", "open sesame 4711!"),
        ("FOO", "hunter2"),
        ("FOO", "p@ss!word"),
        ("FOO", "correct-horse-battery"),
        ("STRIPE", "sk_live_4eC39HqLyjWDarjtT1zdp7dc"),
        ("LICENCE", "/k3Jx9+Qm2ZpL0aa7w=="),
    ] {
        assert_eq!(scrub(&with_variable(name, value), &format!("got <{value}>")), "got <[REDACTED]>", "{name}");
    }
}

#[test]
fn a_secret_inside_a_value_is_hidden_on_its_own() {
    for (value, secret) in [
        ("postgres://app:swordfish@db:5432/app", "swordfish"),
        ("postgres://app:sword%2Ffish@db/app", "sword/fish"),
        ("postgres://app:12345/abc@db/app", "12345/abc"),
        ("scott/swordfish@db", "swordfish"),
        ("redis://:swordfish@cache", "swordfish"),
        ("amqp://a:first-one@x,amqp://b:swordfish@y", "swordfish"),
        ("app:swordfish@tcp(db:3306)/app", "swordfish"),
        ("jdbc:postgresql://db/app?user=app&password=swordfish&ssl=true", "swordfish"),
        ("Server=db;Pwd=sword;fish!;User Id=sa", "sword;fish!"),
        ("host=db password='sword fish' dbname=app", "sword fish"),
        (r#"{"db": {"user": "app", "pass": "sword\"fish"}}"#, "sword\"fish"),
        ("db:\n  password: swordfish\n", "swordfish"),
        ("-Xmx1g -Ddb.password=swordfish", "swordfish"),
        ("https://hooks.example/services/T01/x9Kq2LmZ7pR4vB8nW3cY", "x9Kq2LmZ7pR4vB8nW3cY"),
    ] {
        let manifest = with_variable("DATABASE_URL", value);
        assert_eq!(
            scrub(&manifest, &format!("app@db was refused with {secret}")),
            "app@db was refused with [REDACTED]"
        );
    }
}

#[test]
fn a_password_after_its_user_is_hidden_on_its_own() {
    for (name, value) in [("USERS", "alice:pineapple,bob:swordfish"), ("NEO4J_AUTH", "neo4j/swordfish")] {
        assert_eq!(scrub(&with_variable(name, value), "bob typed swordfish"), "bob typed [REDACTED]", "{name}");
    }
}

#[test]
fn a_secret_in_a_command_or_a_health_check_is_hidden() {
    for service in [
        json!({"args": ["redis-server", "--requirepass", "swordfish"]}),
        json!({"command": ["serve", "--db-password"], "args": ["swordfish"]}),
        json!({"Command": ["sh", "-c", "exec serve --token='swordfish' --port 80"]}),
        json!({"health_check": {"test": ["CMD", "mysqladmin", "ping", "-pswordfish"]}}),
        json!({"health_check": {"test": ["CMD-SHELL", "redis-cli -a swordfish ping"]}}),
        json!({"health_check": {"test": ["CMD", "curl", "-u", "admin:swordfish", "http://localhost"]}}),
        json!({"labels": {"backup.password": "swordfish"}}),
    ] {
        let manifest = json!({"services": {"db": service}});
        assert_eq!(scrub(&manifest, "ping swordfish 80"), "ping [REDACTED] 80", "{manifest}");
    }
}

#[test]
fn a_secret_is_hidden_however_it_is_escaped() {
    let secret = r#"a&b "c"/é\😀<"#;
    let manifest = with_variable("DB_PASSWORD", secret);
    let in_json = json!(secret).to_string();
    let twice = json!(in_json.trim_matches('"')).to_string();
    for spelling in [
        secret,
        in_json.trim_matches('"'),
        twice.trim_matches('"'),
        r#"a\u0026b \"c\"\/\u00e9\\\ud83d\ude00\u003c"#,
        r#"a&b "c"/\xc3\xa9\\\xf0\x9f\x98\x80<"#,
        "a%26b%20%22c%22%2F%C3%A9%5C%F0%9F%98%80%3C",
        "a%26b+%22c%22/%c3%a9%5c%f0%9f%98%80%3c",
        r"a&amp;b &#34;c&quot;&#x2F;é\😀&lt;",
    ] {
        assert_eq!(scrub(&manifest, &format!("100% ({spelling})")), "100% ([REDACTED])", "{spelling}");
    }
    for user in ["a", "ab", "abc"] {
        let header = BASE64_STANDARD.encode(format!("{user}:{secret}"));
        assert!(scrub(&manifest, &header).len() <= "[REDACTED]".len() + 10, "{header}");
    }
}

#[test]
fn ordinary_words_stay() {
    let env = json!({
        "NODE_ENV": "production", "GREETING": "hello world", "POSTGRES_DB": "shop_2024", "DB_HOST": "db-primary-1",
        "POSTGRES_PASSWORD": "postgres", "PASSWORD_FILE": "/run/secrets/db", "AUTH_METHOD": "trust", "TZ": "Asia/Tokyo",
        "REQUIRE_PASSWORD": "true", "TOKEN_LIFETIME": "3600", "SITE": "https://shop.example.com/", "PWD": "/srv/app",
        "ADMIN": "ada@example.com", "RELEASE": "v1.12.3", "ROOT_PASS": "test", "FLAVOUR": "standalone",
    });
    let manifest = json!({"image": "postgres:17", "env": env, "labels": {"purser.app": "my-own-shop"}});
    for line in [
        "production: hello world from shop_2024 on db-primary-1, as postgres, in my-own-shop",
        "read /run/secrets/db; trust is true for 3600 s in Asia/Tokyo",
        "https://shop.example.com/ v1.12.3 standalone mailto:ada@example.com PWD=/srv/app",
        "the latest password: incorrect (using password: YES) key=user:1 require_password=false",
        "GET http://shop:8080/find?email=ada@example.com from app:1@sha256:00ff",
    ] {
        assert_eq!(scrub(&manifest, line), line);
    }
    assert_eq!(scrub(&manifest, "test, password=postgres"), "[REDACTED], password=[REDACTED]");
}

#[test]
fn without_a_manifest_the_form_gives_a_secret_away() {
    for (line, shown) in [
        ("MYSQL_PWD=x PORT=80", "MYSQL_PWD=[REDACTED] PORT=80"),
        ("pg://db:a@b@db/x", "pg://db:[REDACTED]@db/x"),
        (r#"{"password": "a\"b", "user": "me"}"#, r#"{"password": "[REDACTED]", "user": "me"}"#),
        (r#""{\"api_key\":\"x\",\"n\":1}""#, r#""{\"api_key\":\"[REDACTED]\",\"n\":1}""#),
        (r#""pg:\/\/me:x@db""#, r#""pg:\/\/me:[REDACTED]@db""#),
        ("GET /?access_token=x&page=2", "GET /?access_token=[REDACTED]&page=2"),
        ("Authorization: Bearer x.y", "Authorization: Bearer [REDACTED]"),
    ] {
        assert_eq!(Scrubber::default().scrub(line), shown);
    }
}

#[test]
fn a_secret_among_any_other_text_is_hidden_and_nothing_panics() {
    let pieces =
        ["\\", "%", "&#", ";", "é", "😀", "\"", "'", "=", ":", "://", "@", " ", "\\u", "d83d", "%C3", "pwd", "-p"];
    for seed in 0..500 {
        let mut chance = fastrand::Rng::with_seed(seed);
        let mut noise = || (0..chance.usize(..12)).map(|_| pieces[chance.usize(..pieces.len())]).collect::<String>();
        let manifest = json!({"env": {"A_PWD": "Zq7-secret", "B": noise()}, "command": ["mysql", noise()]});
        let line = format!("{}Zq7-secret{}", noise(), noise());
        assert!(!scrub(&manifest, &line).contains("Zq7"), "seed {seed}: {line}");
    }
}

#[test]
fn a_declared_secret_is_hidden_although_its_name_and_its_shape_are_ordinary() {
    let mut manifest = json!({"image": "app:1", "env": {"REGION": "north"}, "args": ["--zone=eu-west-9"]});
    assert_eq!(scrub(&manifest, "in north, eu-west-9"), "in north, eu-west-9");
    let record = json!({"version": 1, "secrets": {"REGION": "north", "ZONE": "eu-west-9"}});
    manifest["labels"] = json!({"purser.values": record.to_string()});
    assert_eq!(scrub(&manifest, "in north, eu-west-9"), "in [REDACTED], [REDACTED]");
}
