//! Which key signs: the keyfile if there is one, else `COSMOS_MNEMONIC`.

use std::{
    path::{Path, PathBuf},
    sync::Once,
};

use purser_mcp::KeyfileMark;
use purser_native::{Keyfile, KeyfileError, LazySigner};
use purser_protocol::{KeySigner, Mnemonic, SignerError};
use secrecy::SecretString;

use super::{Config, network::Choice};
use crate::{Globals, failure::Failure, home::Home, output, terminal::ask, variables};

pub(crate) const PASSWORD_VARIABLE: &str = "MANIFEST_KEY_PASSWORD";
const PHRASE_VARIABLE: &str = "COSMOS_MNEMONIC";
/// What other programs must not see.
pub(crate) const SECRET_VARIABLES: [&str; 3] = [PHRASE_VARIABLE, PASSWORD_VARIABLE, super::account::KEY_VARIABLE];

/// The default is where the TypeScript packages keep theirs, so that one wallet serves both.
pub(crate) fn key_file(config: &Config) -> Result<PathBuf, Failure> {
    match variables::path("MANIFEST_KEY_FILE")? {
        Some(path) => Ok(path),
        None => variables::expand("`key_file`", config.key_file.as_deref().unwrap_or("~/.manifest/key.json")),
    }
}

/// The keyfile that [`connect`](super::connect) would sign with, if any. Faulty settings stop that, and so give none.
pub(crate) fn keyfile_in_use(home: &Home, globals: &Globals) -> Option<KeyfileMark> {
    let config = Config::read(home).ok()?;
    let is_sandbox = matches!(Choice::make(globals.network, &config).ok()?, Choice::Sandbox);
    if is_sandbox || super::account::key().ok()?.is_some() {
        return None;
    }
    KeyfileMark::read(&key_file(&config).ok()?)
}

/// The wallet for testnet and mainnet, if the user has one.
pub(crate) fn own_wallet(config: &Config) -> Result<Option<LazySigner>, Failure> {
    // A keyfile that cannot be looked for may exist, and the signer says what is wrong with it.
    let has_key_file = key_file(config)?.try_exists().unwrap_or(true);
    if !has_key_file && variables::secret(PHRASE_VARIABLE)?.is_none() {
        return Ok(None);
    }
    signer(config, &super::address_prefix()?).map(Some)
}

pub(super) fn signer(config: &Config, prefix: &str) -> Result<LazySigner, Failure> {
    let (path, prefix) = (key_file(config)?, prefix.to_owned());
    let (password, phrase) = (variables::secret(PASSWORD_VARIABLE)?, variables::secret(PHRASE_VARIABLE)?);
    let recall = {
        let (path, prefix, has_phrase) = (path.clone(), prefix.clone(), phrase.is_some());
        move || {
            let keyfile = Keyfile::read(&path).ok()?;
            keyfile.remembered_account(&prefix).inspect(|_| warn_about(&keyfile, &path, has_phrase))
        }
    };
    let signer = LazySigner::new(move || match (Keyfile::read(&path), phrase) {
        (Ok(keyfile), phrase) => {
            warn_about(&keyfile, &path, phrase.is_some());
            let signer =
                with_password(&keyfile, &path, password.as_ref(), |password| keyfile.unlock(password, &prefix))?;
            if keyfile.remembered_account(&prefix).is_some_and(|noted| noted.address != *signer.address()) {
                let path = output::path(&path);
                output::warn(format!(
                    "{path}.pub named another address than this wallet's, {}; check any that you have passed on",
                    signer.address()
                ));
            }
            // The folder may be read-only. The password is then asked for each time.
            drop(keyfile.remember(&signer));
            Ok(signer)
        }
        (Err(KeyfileError::NotFound { .. }), Some(phrase)) => {
            let mnemonic = Mnemonic::parse(&phrase)
                .map_err(|error| SignerError::InvalidMnemonic(format!("COSMOS_MNEMONIC: {error}")))?;
            KeySigner::from_mnemonic(&mnemonic, &prefix)
        }
        (Err(KeyfileError::NotFound { .. }), None) => Err(SignerError::Missing(format!(
            "there is no wallet: {} does not exist, and COSMOS_MNEMONIC is not set",
            output::path(&path)
        ))),
        (Err(error), _) => Err(error.into()),
    });
    Ok(signer.recalling(recall))
}

fn warn_about(keyfile: &Keyfile, path: &Path, has_phrase_too: bool) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        if has_phrase_too {
            output::warn(format!("COSMOS_MNEMONIC is not used, because {} exists", output::path(path)));
        }
        keyfile.warnings().iter().for_each(output::warn);
    });
}

/// Opens a keyfile with the password that is given, or else with one that the person types.
pub(crate) fn with_password<T>(
    keyfile: &Keyfile,
    path: &Path,
    password: Option<&SecretString>,
    open: impl Fn(Option<&SecretString>) -> Result<T, KeyfileError>,
) -> Result<T, SignerError> {
    const TRIES: u32 = 3;
    if password.is_some() || !keyfile.is_encrypted() {
        return Ok(open(password)?);
    }
    let path = output::path(path);
    if !ask::has_terminal() {
        return Err(SignerError::Failed(format!("the wallet {path} is encrypted; set {PASSWORD_VARIABLE}")));
    }
    let attempt = || {
        let password = ask::secret(&format!("Password for {path}: "));
        let password = password.map_err(|error| SignerError::Failed(format!("no password was read: {error}")))?;
        open(Some(&password))
    };
    for _ in 1..TRIES {
        match attempt() {
            Err(KeyfileError::WrongPassword { .. }) => output::say("That password is wrong."),
            outcome => return Ok(outcome?),
        }
    }
    Ok(attempt()?)
}
