//! A call on behalf of one signer, and the locks that it takes.

use std::{ops::Deref, time::Duration};

use purser_protocol::{Address, SignerAccount};

use crate::{Error, Lock, Progress, Purser, Remark, RemarkKind, Scope, call::Call};

#[derive(Clone)]
pub(crate) struct Session<'a> {
    purser: &'a Purser,
    pub(crate) call: Call<'a>,
    pub(crate) account: SignerAccount,
    pub(crate) scope: Scope,
}

impl Deref for Session<'_> {
    type Target = Purser;

    fn deref(&self) -> &Purser {
        self.purser
    }
}

impl<'a> Session<'a> {
    /// Unlocks the wallet and checks it against the settings, with no request.
    pub(crate) async fn open(purser: &'a Purser, call: &Call<'a>) -> Result<Self, Error> {
        purser.check_settings()?;
        let account = call.race(purser.signer.account()).await?;
        let (address, prefix) = (&account.address, &purser.network.address_prefix);
        if let Some(tenant) = purser.tenant.as_ref().filter(|&tenant| tenant != address) {
            return Err(Error::invalid(format!("the wallet is {address}, but {tenant} was expected")));
        }
        if address.prefix() != prefix {
            return Err(Error::invalid(format!("the wallet is {address}, but addresses here start with `{prefix}`")));
        }
        let scope = Scope::new(&purser.network.chain_id, address.clone());
        Ok(Self { purser, call: call.clone(), account, scope })
    }

    pub(crate) fn tenant(&self) -> &Address {
        &self.account.address
    }

    pub(crate) fn uninterruptible(&self) -> Self {
        Self { call: self.call.uninterruptible(), ..self.clone() }
    }

    pub(crate) fn notice(&self, message: impl Into<String>) {
        self.call.emit(Progress::Notice { message: message.into(), advice: Vec::new() });
    }

    /// A warning for whoever approves work that the end of this process would leave unfinished for good.
    pub(crate) fn journal_warning(&self) -> Option<Remark> {
        let warning = "The journal is in memory: if this process ends, nothing can be resumed.";
        (!self.journal.is_durable()).then(|| RemarkKind::JournalInMemory.saying(warning))
    }

    /// Waits for a lock, saying after a second that `holder` is in the way.
    pub(crate) async fn lock(&self, name: &str, holder: &str) -> Result<Lock, Error> {
        const PAUSE: Duration = Duration::from_millis(50);
        let mut tries = 0u64;
        loop {
            if let Some(lock) = self.journal.try_lock(&self.scope, name).await? {
                return Ok(lock);
            }
            tries += 1;
            if tries == 20 {
                self.call.emit(Progress::Waiting { reason: holder.to_owned() });
            }
            self.call.pause(PAUSE).await?;
        }
    }
}
