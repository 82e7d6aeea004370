//! Running calls in a server that outlives them, over a wallet and a network that are opened on first use.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use purser_core::{Abort, Error, ErrorKind, Purser};
use purser_operations::{Answer, Call, Context, Dialect, Effect, Failure, Folder, Host, text::Detail};

use crate::reading_host::ReadingHost;

/// The one [`Purser`] of a server.
pub struct Connection {
    connect: Box<dyn Fn() -> Result<Purser, Error> + Send + Sync>,
    purser: Mutex<Option<Arc<Purser>>>,
}

/// Whoever makes a call, and may be a model.
pub struct Caller<'a> {
    /// Hears the progress and answers the questions. A call that only reads asks it nothing.
    pub host: &'a dyn Host,
    /// How hints name what to call.
    pub dialect: &'a dyn Dialect,
    /// How much the text says.
    pub detail: Detail,
    /// The files that an app may be made from.
    pub folder: &'a Folder,
    /// Stops the call. Go on awaiting it: its failure says what was paid for, and the same call continues that.
    pub abort: Abort,
}

impl Connection {
    /// `connect` runs when a call first needs the network, and again after it or the wallet has failed.
    pub fn new(connect: impl Fn() -> Result<Purser, Error> + Send + Sync + 'static) -> Self {
        Self { connect: Box::new(connect), purser: Mutex::default() }
    }

    /// Connects, unless that is done.
    pub fn purser(&self) -> Result<Arc<Purser>, Error> {
        let mut kept = self.kept();
        if let Some(purser) = &*kept {
            return Ok(purser.clone());
        }
        Ok(kept.insert(Arc::new((self.connect)()?)).clone())
    }

    /// Runs a call to its end.
    pub async fn answer(&self, call: &dyn Call, caller: Caller<'_>) -> Result<Answer, Failure> {
        let purser = self.purser()?;
        let reading_host = ReadingHost(caller.host);
        let host = if call.declaration().effect == Effect::Reads { &reading_host } else { caller.host };
        let context = Context::new(&purser, host, caller.dialect, caller.abort)
            .with_folder(caller.folder)
            .with_detail(caller.detail)
            .asking_before_resuming();
        let outcome = call.answer(&context).await;
        if let Err(failure) = &outcome {
            self.note_failure(failure.error());
        }
        outcome
    }

    /// A signer remembers its failure, and the user may be about to make the wallet or mend the keyfile.
    pub fn note_failure(&self, error: &Error) {
        if matches!(error.kind(), ErrorKind::WalletMissing | ErrorKind::WalletFailed) {
            self.kept().take();
        }
    }

    /// Bytes for a text that only the key which signs for calls can make, and that are the same each time.
    pub async fn sign_statement(&self, statement: &str) -> Result<[u8; 32], Error> {
        self.purser()?.derive_secret(statement).await.inspect_err(|error| self.note_failure(error))
    }

    fn kept(&self) -> MutexGuard<'_, Option<Arc<Purser>>> {
        self.purser.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
