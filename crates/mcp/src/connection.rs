//! Running calls in a server that outlives them, over a wallet and a network that are opened on first use.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use purser_core::{Abort, Error, ErrorKind, Purser};
use purser_operations::{Answer, Call, Context, Dialect, Effect, Failure, Folder, Host, text::Detail};

use crate::{KeyfileMark, reading_host::ReadingHost};

/// The one [`Purser`] of a server.
pub struct Connection {
    connect: Box<dyn Fn() -> Result<Purser, Error> + Send + Sync>,
    find_keyfile: Box<dyn Fn() -> Option<KeyfileMark> + Send + Sync>,
    connected: Mutex<Option<Connected>>,
}

/// A [`Purser`], and what is known of its wallet while that is locked.
#[derive(Clone)]
pub struct Connected {
    /// The client.
    pub purser: Arc<Purser>,
    /// The keyfile that it signs with, as it was then. The file may have been replaced since.
    pub keyfile: Option<KeyfileMark>,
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
        Self { connect: Box::new(connect), find_keyfile: Box::new(|| None), connected: Mutex::default() }
    }

    /// `find` gives the keyfile that `connect` signs with. Without it, no plan waits for a wallet that is locked.
    pub fn with_keyfile(self, find: impl Fn() -> Option<KeyfileMark> + Send + Sync + 'static) -> Self {
        Self { find_keyfile: Box::new(find), ..self }
    }

    /// Connects, unless that is done.
    pub fn purser(&self) -> Result<Arc<Purser>, Error> {
        Ok(self.connected()?.purser)
    }

    /// The same, with its keyfile.
    pub fn connected(&self) -> Result<Connected, Error> {
        let mut kept = self.kept();
        if let Some(connected) = &*kept {
            return Ok(connected.clone());
        }
        let connected = Connected { purser: Arc::new((self.connect)()?), keyfile: (self.find_keyfile)() };
        Ok(kept.insert(connected).clone())
    }

    /// The keyfile as it is now, which a wallet that is still locked would be opened from.
    pub fn present_keyfile(&self) -> Option<KeyfileMark> {
        (self.find_keyfile)()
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
    pub async fn derive_secret(&self, purpose: &str) -> Result<[u8; 32], Error> {
        self.purser()?.derive_secret(purpose).await.inspect_err(|error| self.note_failure(error))
    }

    fn kept(&self) -> MutexGuard<'_, Option<Connected>> {
        self.connected.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
