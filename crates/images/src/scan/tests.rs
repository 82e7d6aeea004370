use std::io::Write;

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

fn scan(archive: &[u8], own_file: &str) -> Result<ImageConfiguration, BuildError> {
    let mut secrets = Secrets::default();
    secrets.add_variable("DB_PASSWORD", SECRET);
    let outcome = scan_archive(archive, &secrets, &[Sha256::digest(own_file).into()].into());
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
    let mut added = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    added.write_all(&tar_of(&[("app/.env", b"A=1")])).unwrap();
    let layers = [added.finish().unwrap(), tar_of(&[("app/.wh..env", b"")])];
    assert!(
        scan(&archive_of(&layers, json!({})), "").unwrap_err().message.ends_with("/app/.env is a file of variables")
    );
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
    for archive in [&whole[..2000], &zstd, b"", b"no archive"] {
        assert!(scan(archive, "").unwrap_err().message.contains("could not be searched"));
    }
}
