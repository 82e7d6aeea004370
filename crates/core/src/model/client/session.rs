//! A call on behalf of one signer, and the locks that it takes.

use std::{ops::Deref, time::Duration};

use purser_protocol::{Address, LeaseUuid, SignerAccount, Sponsor, chain::Lease, text::clean};

use super::{
    Client,
    call::{Call, Options},
};
use crate::model::{
    error::Error,
    progress::Progress,
    storage::{Lock, Scope},
};

#[derive(Clone)]
pub(crate) struct Session<'a> {
    client: &'a Client,
    pub(crate) call: Call<'a>,
    pub(crate) account: SignerAccount,
    pub(crate) scope: Scope,
}

impl Deref for Session<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        self.client
    }
}

impl<'a> Session<'a> {
    /// Unlocks the wallet and checks it against the settings, with no request.
    pub(crate) async fn open(client: &'a Client, call: &Call<'a>) -> Result<Self, Error> {
        client.check_settings()?;
        Self::of_account(client, call, call.race(client.signer.account()).await?)
    }

    fn of_account(client: &'a Client, call: &Call<'a>, account: SignerAccount) -> Result<Self, Error> {
        let address = &account.address;
        let prefix = &client.network.address_prefix;
        if let Some(tenant) = client.tenant.as_ref().filter(|&tenant| tenant != address) {
            return Err(Error::invalid(format!("the wallet is {address}, but {tenant} was expected")));
        }
        if address.prefix() != prefix {
            return Err(Error::invalid(format!("the wallet is {address}, but addresses here start with `{prefix}`")));
        }
        if let Some(Sponsor { name, chain_id, .. }) = &account.sponsor
            && *chain_id != client.network.chain_id
        {
            let network = client.network.describe();
            let message = format!("the key is that of the account {name} on {}, not on {network}", clean(chain_id));
            return Err(Error::invalid(message).hint("choose the key's network, or use an account of this one"));
        }
        let scope = Scope::new(&client.network.chain_id, address.clone());
        Ok(Self { client, call: call.clone(), account, scope })
    }

    pub(crate) fn tenant(&self) -> &Address {
        &self.account.address
    }

    /// Whose account the signer is, if it is one.
    pub(crate) fn sponsor(&self) -> Option<&Sponsor> {
        self.account.sponsor.as_ref()
    }

    /// "this wallet", or "the account ci".
    pub(crate) fn describe_signer(&self) -> String {
        self.sponsor().map_or("this wallet".to_owned(), |sponsor| format!("the account {}", sponsor.name))
    }

    /// Fails if the signer is an account. `work` follows "cannot".
    pub(crate) fn require_wallet(&self, work: &str) -> Result<(), Error> {
        let Some(Sponsor { name, wallet, .. }) = self.sponsor() else { return Ok(()) };
        Err(Error::invalid(format!("the account {name} cannot {work}"))
            .hint(format!("do this as its wallet, {wallet}")))
    }

    pub(crate) fn uninterruptible(&self) -> Self {
        Self { call: self.call.uninterruptible(), ..self.clone() }
    }

    pub(crate) fn notice(&self, message: impl Into<String>) {
        self.call.emit(Progress::Notice { message: message.into(), advice: Vec::new() });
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

    pub(crate) async fn own_lease(&self, uuid: LeaseUuid) -> Result<Lease, Error> {
        let lease = self.existing_lease(uuid).await?;
        if lease.tenant != *self.tenant() {
            let message = format!("lease {uuid} belongs to {}, not to {}", lease.tenant, self.describe_signer());
            return Err(Error::invalid(message).with_lease(uuid));
        }
        Ok(lease)
    }
}

/// A session for a read that has no hooks.
pub(crate) async fn quiet_session(client: &Client) -> Result<Session<'_>, Error> {
    Session::open(client, &Call::new(&*client.clock, &Options::default(), &|_: &Progress| {})?).await
}

/// The same for work that signs nothing, not even a provider's token. A signer that knows its address stays locked.
pub(crate) async fn address_only_session(client: &Client) -> Result<Session<'_>, Error> {
    let Some(account) = client.signer.account_while_locked() else { return quiet_session(client).await };
    client.check_settings()?;
    Session::of_account(client, &Call::new(&*client.clock, &Options::default(), &|_: &Progress| {})?, account)
}
