use std::io::Write;

use base64::{
    Engine as _,
    engine::general_purpose::{STANDARD, URL_SAFE},
};
use flate2::{
    Compression,
    write::{DeflateEncoder, GzEncoder},
};
use serde_json::json;

use super::*;

const SECRET: &str = "made-up-db-pass";

fn key() -> String {
    format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", "A".repeat(64))
}

fn tar_of(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, path, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip_of(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

/// The members of a zip file. One that is streamed has its sizes after its content, as in a jar.
fn zip_of(files: &[(&str, &[u8])], is_deflated: bool, is_streamed: bool) -> Vec<u8> {
    let mut zip = Vec::new();
    for (name, content) in files {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(content).unwrap();
        let packed = if is_deflated { encoder.finish().unwrap() } else { content.to_vec() };
        let sizes = [0, packed.len() as u32, content.len() as u32].map(u32::to_le_bytes).concat();
        let fields = [20, u16::from(is_streamed) * 8, u16::from(is_deflated) * 8, 0, 0].map(u16::to_le_bytes).concat();
        let lengths = [name.len() as u16, 0].map(u16::to_le_bytes).concat();
        let known_sizes: &[u8] = if is_streamed { &[0; 12] } else { &sizes };
        zip.extend([b"PK\x03\x04", &*fields, known_sizes, &lengths, name.as_bytes(), &packed].concat());
        if is_streamed {
            zip.extend([b"PK\x07\x08", &*sizes].concat());
        }
    }
    zip
}

fn archive_of(layers: &[Vec<u8>], mut configuration: Value) -> Vec<u8> {
    configuration["os"] = "linux".into();
    configuration.as_object_mut().unwrap().entry("architecture").or_insert("amd64".into());
    let names: Vec<_> = (0..layers.len()).map(|index| format!("{index}.tar")).collect();
    let listing = json!([{"Config": "config.json", "Layers": names}]).to_string();
    let configuration = configuration.to_string();
    let mut files: Vec<_> = names.iter().zip(layers).map(|(name, layer)| (name.as_str(), layer.as_slice())).collect();
    files.extend([("config.json", configuration.as_bytes()), ("manifest.json", listing.as_bytes())]);
    tar_of(&files)
}

fn scan_afresh(
    archive: &[u8],
    secrets: &Secrets,
    own_files: &HashSet<Fingerprint>,
) -> Result<ImageConfiguration, BuildError> {
    let memory = tempfile::tempdir().unwrap();
    scan_archive(archive, secrets, own_files, &CleanLayers::new(memory.path(), secrets))
}

fn scan(archive: &[u8], own_file: &str) -> Result<ImageConfiguration, BuildError> {
    let mut secrets = Secrets::default();
    secrets.add_variable("DB_PASSWORD", SECRET);
    let outcome = scan_afresh(archive, &secrets, &[Sha256::digest(own_file).into()].into());
    assert!(!format!("{outcome:?}").contains(SECRET));
    outcome
}

/// The findings in an image with this one file.
fn findings(path: &str, content: &str, own_file: &str) -> String {
    let outcome = scan(&archive_of(&[tar_of(&[(path, content.as_bytes())])], json!({})), own_file);
    outcome.err().map(|error| error.message.lines().skip(1).collect::<Vec<_>>().join("\n")).unwrap_or_default()
}

#[test]
fn each_kind_of_secret_is_named_with_its_file() {
    assert_eq!(findings("app/.env.production", "A=1", ""), "/app/.env.production is a file of variables");
    assert_eq!(findings("root/.ssh/id", &key(), ""), "/root/.ssh/id is a private key");
    assert_eq!(findings("app/sa.json", &json!({"key": key()}).to_string(), ""), "/app/sa.json is a private key");
    assert_eq!(findings("app/.git/HEAD", "ref", ""), "/app/.git is a git repository, with its whole history");
    assert_eq!(findings("root/.npmrc", "//host/:_authToken=abc", ""), "/root/.npmrc is a file of logins");
    assert_eq!(findings("usr/lib/a\x1b[2J", SECRET, ""), "/usr/lib/a [2J holds the value of `DB_PASSWORD`");
    assert_eq!(findings("usr/share/nginx/html/.env", "A=1", ""), "/usr/share/nginx/html/.env is a file of variables");
}

#[test]
fn an_env_file_of_any_name_and_the_projects_own_database_are_found() {
    assert_eq!(findings("app/prod.env", "A=1", ""), "/app/prod.env is a file of variables");
    let header = format!("{:100}", "SQLite format 3\0");
    let database = format!("{header}rows");
    assert_eq!(findings("app/db.sqlite3", &database, &header), "/app/db.sqlite3 is a database from your folder");
    assert_eq!(findings("var/lib/rpm/rpmdb.sqlite", &database, ""), "");
}

#[test]
fn a_base_images_ordinary_files_pass() {
    let certificate = key().replace("PRIVATE KEY", "CERTIFICATE");
    let ordinary = [
        ("etc/ssl/certs/ca-certificates.crt", certificate),
        ("usr/local/lib/python3.11/test/keycert.pem", key()),
        ("etc/ssl/private/ssl-cert-snakeoil.key", key()),
        ("app/node_modules/psl/.env", "A=1".to_owned()),
        ("root/.nvm/.git/HEAD", "ref".to_owned()),
        ("usr/bin/server", format!("\0{}", key())),
        ("app/parse.py", "HEADER = '-----BEGIN PRIVATE KEY-----'".to_owned()),
        ("app/.env.example", "A=".to_owned()),
        ("app/.npmrc", "_authToken=${TOKEN}".to_owned()),
    ];
    for (path, content) in ordinary {
        assert_eq!(findings(path, &content, ""), "", "{path}");
    }
}

#[test]
fn the_projects_own_key_is_found_even_among_libraries() {
    assert_eq!(findings("usr/lib/app/tls.pem", &key(), &key()), "/usr/lib/app/tls.pem is a private key");
}

#[test]
fn a_value_is_found_across_two_chunks() {
    let content = format!("{}{SECRET}", " ".repeat((256 << 10) - 5));
    assert_eq!(findings("bundle.js", &content, ""), "/bundle.js holds the value of `DB_PASSWORD`");
}

#[test]
fn a_deleted_file_is_found_in_its_compressed_layer() {
    let added = tar_of(&[("app/first", b"1"), ("app/.env", b"A=1")]);
    // Podman's `zstd:chunked` makes many frames of one layer.
    let frames = added.chunks(700).flat_map(|chunk| zstd::encode_all(chunk, 1).unwrap());
    for added in [gzip_of(&added), frames.collect()] {
        let layers = [added, tar_of(&[("app/.wh..env", b"")])];
        let error = scan(&archive_of(&layers, json!({})), "").unwrap_err();
        assert!(error.message.ends_with("/app/.env is a file of variables"), "{error}");
    }
}

#[test]
fn the_history_and_the_configuration_are_searched() {
    let history = json!({"history": [{"created_by": format!("|1 PASSWORD={SECRET} /bin/sh -c make")}]});
    assert!(scan(&archive_of(&[], history), "").unwrap_err().message.contains("its history"));
    let variable = json!({"config": {"Env": [format!("A={SECRET}")]}});
    assert!(scan(&archive_of(&[], variable), "").unwrap_err().message.contains("its configuration"));
}

#[test]
fn a_clean_image_gives_what_it_declares() {
    let declared = json!({"config": {"Volumes": {"/data": {}}, "ExposedPorts": {"80/tcp": {}}, "Labels": null}});
    let configuration = scan(&archive_of(&[tar_of(&[])], declared), "").unwrap();
    assert_eq!((configuration.volumes, configuration.ports), (vec!["/data".to_owned()], vec!["80/tcp".to_owned()]));
    let foreign = archive_of(&[], json!({"architecture": "arm64"}));
    assert!(scan(&foreign, "").unwrap_err().message.contains("built for linux/arm64"));
}

#[test]
fn what_cannot_be_read_does_not_pass() {
    let whole = archive_of(&[tar_of(&[("a", &[1; 4096])])], json!({}));
    let zstd = archive_of(&[vec![0x28, 0xb5, 0x2f, 0xfd, 1]], json!({}));
    let xz = archive_of(&[b"\xfd7zXZ\0".to_vec()], json!({}));
    // The damage is the layer's, although it shows while an archive in it is being read.
    let nested = gzip_of(&tar_of(&[("a.tar", &tar_of(&[("a", &[1; 300_000])]))]));
    let cut = archive_of(&[nested[..nested.len() * 3 / 4].to_vec()], json!({}));
    for archive in [&whole[..2000], &zstd, &xz, &cut, b"", b"no archive"] {
        assert!(scan(archive, "").unwrap_err().message.contains("could not be searched"));
    }
}

/// The findings in an image with this one file, for an app with this password.
fn findings_for(password: &str, path: &str, content: impl AsRef<[u8]>, is_own: bool) -> String {
    let (mut secrets, content) = (Secrets::default(), content.as_ref());
    secrets.add_variable("PASSWORD", password);
    let own_files = is_own.then(|| Sha256::digest(&content[..content.len().min(START_BYTES)]).into());
    let archive = archive_of(&[tar_of(&[(path, content)])], json!({}));
    let outcome = scan_afresh(&archive, &secrets, &own_files.into_iter().collect());
    outcome.err().map(|error| error.message.lines().skip(1).collect::<Vec<_>>().join("\n")).unwrap_or_default()
}

const HOLDS: &str = "/app/a holds the value of `PASSWORD`";

#[test]
fn an_ordinary_word_is_found_where_it_stands_as_a_password() {
    for text in [
        "DB_PASSWORD=postgres\r\nA=1",
        r#"{"password": "postgres"}"#,
        r#""{\"password\":\"postgres\"}""#,
        "  password: postgres\n",
        "define('DB_PASSWORD', 'postgres');",
        "config['SECRET_KEY'] = 'postgres'",
        "<password>postgres</password>",
        "requirepass postgres\n",
        "create user app password 'postgres';",
        "${DB_PASSWORD:-postgres}",
        "postgres://app:postgres@db/app",
        "Host=db;Password=postgres;",
        "password: cG9zdGdyZXM=",
        "postgres\n",
    ] {
        assert_eq!(findings_for("postgres", "app/a", text, false), HOLDS, "{text}");
        assert_eq!(findings_for("postgres", "app/node_modules/pg/README", text, false), "", "{text}");
        assert_ne!(findings_for("postgres", "usr/lib/app/a", text, true), "", "{text}");
    }
}

#[test]
fn an_ordinary_word_passes_anywhere_else() {
    for (password, text) in [
        ("postgres", "postgres:x:999:999::/var/lib/postgresql:/bin/sh"),
        ("postgres", r#"dialect: "postgres", user: postgres, url: "postgres://postgres@db/postgres""#),
        ("postgres", "chown postgres:postgres@x; password = postgres_password; password=postgres.password()"),
        ("postgres", "ask for the password, postgres needs it; with no password postgres refuses"),
        ("password", r#"login(password=password); <input type="password">; -e POSTGRES_PASSWORD=password "#),
        ("wordpress", "fastcgi_pass wordpress:9000;\nproxy_pass wordpress;"),
    ] {
        assert_eq!(findings_for(password, "app/a", text, true), "", "{text}");
    }
    let mut secrets = Secrets::default();
    secrets.add_variable("PASSWORD", "postgres");
    let scan = |settings| scan_afresh(&archive_of(&[], json!({"config": settings})), &secrets, &HashSet::new());
    assert!(scan(json!({"Cmd": ["postgres"], "User": "postgres", "Env": ["PGUSER=postgres"]})).is_ok());
    assert!(scan(json!({"Env": ["PGPASSWORD=postgres"]})).is_err());
}

#[test]
fn a_short_value_that_is_no_word_is_found_anywhere_in_the_projects_own_files() {
    let long_file = format!("{}connect(user, 'hunter2')", " ".repeat(300_000));
    assert_eq!(findings_for("hunter2", "app/a", &long_file, true), HOLDS);
    assert_eq!(findings_for("hunter2", "app/a", &long_file, false), "");
    assert_eq!(findings_for("hunter2", "app/a", "hunter22", true), "");
}

#[test]
fn a_short_value_is_judged_by_its_neighbours_wherever_a_chunk_ends() {
    for padding in START_BYTES - 24..START_BYTES + 2 {
        let text = |line| format!("{}{line}\n", "\0".repeat(padding));
        assert_eq!(findings_for("postgres", "app/a", text("password=postgres"), false), HOLDS, "{padding}");
        assert_eq!(findings_for("postgres", "app/a", text("password=postgres_url"), false), "", "{padding}");
    }
}

#[test]
fn a_value_is_found_however_it_is_encoded() {
    let password = "p@ss w\"\\/rd>>>???é😀";
    let mut texts = vec![
        "p%40ss%20w%22%5C%2Frd%3E%3E%3E%3F%3F%3F%C3%A9%F0%9F%98%80".to_owned(),
        "p%40ss+w%22%5c/rd%3e%3e%3e???%c3%a9%f0%9f%98%80".to_owned(),
        json!(password).to_string(),
        r#"p@ss w\"\\\/rd\u003e\u003E\u003e???\u00e9\ud83d\ude00"#.to_owned(),
    ];
    for prefix in ["", "a", "me", "app:"] {
        let encoded = STANDARD.encode(format!("{prefix}{password}@db"));
        texts.push(format!("{}\r\n    {}", &encoded[..15], &encoded[15..]));
        texts.push(encoded.replace('+', "%2B").replace('/', "\\/"));
        texts.push(URL_SAFE.encode(format!("{prefix}{password}")));
    }
    for text in texts {
        assert_eq!(findings_for(password, "app/a", &text, false), HOLDS, "{text}");
        assert_eq!(findings_for("another-password", "app/a", &text, false), "", "{text}");
    }
    assert_eq!(findings_for("first-line\nsecond", "app/a", r#""first-line\nsecond""#, false), HOLDS);
    let found = findings_for("mysql://me:p%40ss-word@db", "app/a", "p@ss-word", false);
    assert_eq!(found, "/app/a holds the password in `PASSWORD`");
}

#[test]
fn the_files_in_archives_are_searched() {
    let long_name = format!("{}.env", "folder/".repeat(20));
    let text = format!("{}{SECRET}", "padding ".repeat(50));
    let files: [(&str, &[u8]); 3] = [("empty/", b""), (&long_name, b"A=1"), ("conf", text.as_bytes())];
    let mut archives = vec![tar_of(&files), gzip_of(&tar_of(&files))];
    archives.extend([(true, true), (true, false), (false, true), (false, false)].map(|(a, b)| zip_of(&files, a, b)));
    archives.push([b"#!/bin/sh\nexec java -jar $0 # PK\n", &*zip_of(&files, true, true)].concat());
    for archive in archives {
        let found = findings_for(SECRET, "app.jar", &archive, false);
        assert!(found.contains("/app.jar!/conf holds the value of `PASSWORD`"), "{found}");
        assert!(found.contains(&format!("/app.jar!/{long_name} is a file of variables")), "{found}");
    }
    let nested = gzip_of(&tar_of(&[("./a.zip", &zip_of(&[("b.gz", &gzip_of(text.as_bytes()))], true, true))]));
    assert_eq!(
        findings_for(SECRET, "usr/lib/x", nested, false),
        "/usr/lib/x!/a.zip!/b.gz holds the value of `PASSWORD`"
    );
}

#[test]
fn a_librarys_jar_and_a_damaged_archive_pass() {
    let library = zip_of(&[("test.pem", key().as_bytes())], true, true);
    assert_eq!(findings_for(SECRET, "app.jar", &library, true), "/app.jar!/test.pem is a private key");
    assert_eq!(findings_for(SECRET, "app.jar", zip_of(&[("BOOT-INF/lib/tls.jar", &library)], false, false), true), "");
    for length in 1..library.len() / 2 {
        assert_eq!(findings_for(SECRET, "app/cut.zip", &library[..length], false), "");
    }
    assert_eq!(findings_for(SECRET, "app/a", format!("\x1f{SECRET}"), false), HOLDS);
}

#[test]
fn an_archive_that_is_too_deep_or_too_large_to_search_does_not_pass() {
    let wrapped = |times| (0..times).fold(b"text".to_vec(), |content, _| gzip_of(&content));
    assert_eq!(findings_for(SECRET, "app/a", wrapped(layer::MAX_ARCHIVE_DEPTH), false), "");
    let too_deep = wrapped(layer::MAX_ARCHIVE_DEPTH + 1);
    assert_eq!(findings_for(SECRET, "app/a", &too_deep, false), "/app/a lies in too many archives to be searched");
    assert_eq!(findings_for(SECRET, "usr/local/go/testdata/a", &too_deep, false), "");
    let bomb = gzip_of(&gzip_of(&[0; 1 << 16]).repeat(1000));
    assert_eq!(findings_for(SECRET, "app/a", bomb, false), "/app/a unpacks to too much to be searched");
}

#[test]
fn a_clean_layer_is_passed_over_only_while_its_search_would_end_the_same() {
    let memory = tempfile::tempdir().unwrap();
    let base = tar_of(&[("app/node_modules/lib/.env", b"A=1"), ("etc/motd", b"a-later-made-up-pass")]);
    let digest = |bytes: &[u8]| digest_text(Sha256::new_with_prefix(bytes));
    let configuration = |layers: &[&[u8]]| {
        let layers = Vec::from_iter(layers.iter().map(|layer| digest(layer)));
        json!({"os": "linux", "architecture": "amd64", "rootfs": {"diff_ids": layers}})
    };
    let scan_edit = |content: &str, password: &str, own_file: &str, is_uploaded: bool| {
        let mut secrets = Secrets::default();
        secrets.add_variable("DB_PASSWORD", password);
        let edit = tar_of(&[("app/main.py", content.as_bytes())]);
        let configuration = configuration(&[&base, &edit]).to_string().into_bytes();
        let parts = [configuration.clone(), gzip_of(if is_uploaded { &edit } else { &[0; 1024] })];
        let uploads = parts.map(|part| {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&part).unwrap();
            file
        });
        let own_files = [Sha256::digest(own_file).into()].into();
        let clean = CleanLayers::new(memory.path(), &secrets);
        scan_uploads(uploads.into(), &digest(&configuration), &secrets, &own_files, &clean)
    };
    assert!(scan_edit("first", SECRET, "", true).is_none());

    let mut secrets = Secrets::default();
    secrets.add_variable("DB_PASSWORD", SECRET);
    let archive = archive_of(std::slice::from_ref(&base), configuration(&[&base]));
    scan_archive(&archive[..], &secrets, &HashSet::new(), &CleanLayers::new(memory.path(), &secrets)).unwrap();
    assert!(scan_edit("first", SECRET, "", false).is_none());
    assert!(scan_edit("first", SECRET, "", true).unwrap().is_ok());
    assert!(scan_edit("first", SECRET, "", false).unwrap().is_ok());

    assert!(scan_edit(SECRET, SECRET, "", true).unwrap().unwrap_err().message.contains("/app/main.py holds"));
    assert!(scan_edit(SECRET, SECRET, "", false).is_none());
    assert!(scan_edit("first", "a-later-made-up-pass", "", true).is_none());
    assert!(scan_edit("first", SECRET, "A=1", true).is_none());
}
