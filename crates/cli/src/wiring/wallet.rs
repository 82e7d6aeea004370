//! Which key signs: the keyfile if there is one, else `COSMOS_MNEMONIC`.

use std::path::{Path, PathBuf};

use purser_native::{Keyfile, KeyfileError, LazySigner};
use purser_protocol::{KeySigner, Mnemonic, SignerError};
use secrecy::SecretString;

use super::Config;
use crate::{failure::Failure, output, terminal::ask, variables};

pub(crate) const PASSWORD_VARIABLE: &str = "MANIFEST_KEY_PASSWORD";
const PHRASE_VARIABLE: &str = "COSMOS_MNEMONIC";
/// What other programs must not see.
pub(crate) const SECRET_VARIABLES: [&str; 2] = [PHRASE_VARIABLE, PASSWORD_VARIABLE];

/// The default is where the TypeScript packages keep theirs, so that one wallet serves both.
pub(crate) fn key_file(config: &Config) -> Result<PathBuf, Failure> {
    match variables::path("MANIFEST_KEY_FILE")? {
        Some(path) => Ok(path),
        None => variables::expand("`key_file`", config.key_file.as_deref().unwrap_or("~/.manifest/key.json")),
    }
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
    Ok(LazySigner::new(move || match (Keyfile::read(&path), phrase) {
        (Ok(keyfile), phrase) => {
            if phrase.is_some() {
                output::warn(format!("COSMOS_MNEMONIC is not used, because {} exists", output::path(&path)));
            }
            keyfile.warnings().iter().for_each(output::warn);
            unlock(&keyfile, &path, password.as_ref(), &prefix)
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
    }))
}

fn unlock(
    keyfile: &Keyfile,
    path: &Path,
    password: Option<&SecretString>,
    prefix: &str,
) -> Result<KeySigner, SignerError> {
    const TRIES: u32 = 3;
    if password.is_some() || !keyfile.is_encrypted() {
        return Ok(keyfile.unlock(password, prefix)?);
    }
    let path = output::path(path);
    if !ask::has_terminal() {
        return Err(SignerError::Failed(format!("the wallet {path} is encrypted; set {PASSWORD_VARIABLE}")));
    }
    let attempt = || {
        let password = ask::secret(&format!("Password for {path}: "));
        let password = password.map_err(|error| SignerError::Failed(format!("no password was read: {error}")))?;
        keyfile.unlock(Some(&password), prefix)
    };
    for _ in 1..TRIES {
        match attempt() {
            Err(KeyfileError::WrongPassword { .. }) => output::say("That password is wrong."),
            outcome => return Ok(outcome?),
        }
    }
    Ok(attempt()?)
}
