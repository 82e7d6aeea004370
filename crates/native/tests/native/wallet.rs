use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use purser_native::{Keyfile, KeyfileError, LazySigner, generate_mnemonic};
use purser_protocol::{KeySigner, Signer, SignerError};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::assert_private;

fn cases() -> Vec<Value> {
    include_str!("keyfiles.json").parse::<Value>().unwrap()["cases"].as_array().unwrap().clone()
}

fn read(text: &str) -> Result<Keyfile, KeyfileError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    Keyfile::read(&file)
}

#[test]
fn wallets_written_by_cosmjs_open() {
    assert_eq!(cases().len(), 2);
    for case in cases() {
        let keyfile = read(&format!("\u{feff}{}\r\n", case["keyfile"].as_str().unwrap())).unwrap();
        assert!(keyfile.is_encrypted() && keyfile.warnings().is_empty());
        let key = keyfile.unlock(Some(&case["password"].as_str().unwrap().into()), "manifest").unwrap();
        assert_eq!(key.address().to_string(), case["address"]);
    }
}

#[test]
fn a_new_wallet_is_private_and_never_replaces_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("keys/key.json");
    let (mnemonic, password) = (generate_mnemonic().unwrap(), "pässword".into());
    assert_eq!(mnemonic.phrase().expose_secret().split(' ').count(), 24);
    assert!(matches!(
        Keyfile::create(&path, &mnemonic, &"pässwor".into(), "manifest"),
        Err(KeyfileError::ShortPassword)
    ));
    assert!(matches!(Keyfile::read(&path), Err(KeyfileError::NotFound { .. })));

    let address = Keyfile::create(&path, &mnemonic, &password, "manifest").unwrap();
    let again = Keyfile::create(&path, &generate_mnemonic().unwrap(), &password, "manifest");
    assert!(matches!(again, Err(KeyfileError::Exists { .. })));
    assert_private(&folder.path().join("keys"));
    assert_eq!(folder.path().join("keys").read_dir().unwrap().count(), 1);

    let before_data = |text: &str| text.split_once(r#""data""#).unwrap().0.to_owned();
    assert_eq!(before_data(&fs::read_to_string(&path).unwrap()), before_data(cases()[0]["keyfile"].as_str().unwrap()));
    let keyfile = Keyfile::read(&path).unwrap();
    assert_eq!(keyfile.unlock(Some(&password), "manifest").unwrap().address(), &address);
    assert!(matches!(keyfile.unlock(None, "manifest"), Err(KeyfileError::PasswordNeeded { .. })));
    assert!(matches!(keyfile.unlock(Some(&"wrong".into()), "manifest"), Err(KeyfileError::WrongPassword { .. })));
    assert!(keyfile.unlock(Some(&password), "cosmos").unwrap_err().to_string().contains("start with `manifest`"));
}

#[test]
fn a_plain_wallet_opens_with_a_warning() {
    let case = &cases()[1];
    let keyfile = read(&json!({"mnemonic": case["mnemonic"]}).to_string()).unwrap();
    assert_eq!(keyfile.unlock(None, "manifest").unwrap().address().to_string(), case["address"]);
    assert!(matches!(&keyfile.warnings()[..], [warning] if warning.contains("not encrypted")));
    assert!(!format!("{keyfile:?}").contains("winner"));
}

#[cfg(unix)]
#[test]
fn a_wallet_that_others_can_read_warns() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, cases()[0]["keyfile"].as_str().unwrap()).unwrap();
    fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o640)).unwrap();
    assert!(matches!(&Keyfile::read(&file).unwrap().warnings()[..], [warning] if warning.contains("chmod 600")));
}

#[test]
fn a_bad_file_is_refused_before_any_work_and_is_not_quoted() {
    let good = cases()[0]["keyfile"].as_str().unwrap().to_owned();
    for (text, reason) in [
        ("legal winner thank".to_owned(), "not a wallet's JSON"),
        (r#""legal winner thank""#.to_owned(), "not a wallet's JSON"),
        (r#"{"phrase": "legal winner"}"#.to_owned(), "neither"),
        (" ".repeat(70_000), "over 65536 bytes"),
        (good.replace("-v1", "-v2"), "only `directsecp256k1hdwallet-v1` is known"),
        (good.replace("argon2id", "scrypt"), "only `argon2id` is known"),
        (good.replace("12288", "4000000000"), "over 1 GiB"),
        (good.replace(":24", ":4000000000"), "more work"),
        (good.replace(":24", ":0"), "parameters are damaged"),
        (good.replace(":32", ":16"), "parameters are damaged"),
        (good.replace(r#""data":""#, r#""data":"?"#), "`data` is damaged"),
    ] {
        let message = read(&text).unwrap_err().to_string();
        assert!(message.contains(reason) && !message.contains("winner"), "{message}");
    }
}

#[tokio::test]
async fn a_lazy_signer_unlocks_once_and_only_when_asked() {
    let key = KeySigner::from_mnemonic(&generate_mnemonic().unwrap(), "manifest").unwrap();
    for outcome in [Ok(key.clone()), Err(SignerError::Missing("no wallet".to_owned()))] {
        let (calls, works) = (Arc::new(AtomicUsize::new(0)), outcome.is_ok());
        let counter = calls.clone();
        let signer = LazySigner::new(move || {
            counter.fetch_add(1, SeqCst);
            outcome
        });
        assert_eq!((format!("{signer:?}").as_str(), calls.load(SeqCst)), ("LazySigner(None)", 0));
        let (account, signature) = tokio::join!(signer.account(), signer.sign_arbitrary(b"x"));
        assert_eq!(account.ok(), key.account().await.ok().filter(|_| works));
        assert_eq!(signature.ok(), key.sign_arbitrary(b"x").await.ok().filter(|_| works));
        assert_eq!(calls.load(SeqCst), 1);
    }
}
