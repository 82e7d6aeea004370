//! Reading leases from the chain.

use futures_util::try_join;
use purser_protocol::{
    Address, LeaseUuid,
    chain::{At, ChainClient, ChainError, Lease, LeaseState},
};

use super::Client;
use crate::model::{
    advice::Advice,
    error::{Error, ErrorKind},
};

impl Client {
    pub(crate) async fn existing_lease(&self, uuid: LeaseUuid) -> Result<Lease, Error> {
        self.chain.lease(uuid).await?.ok_or_else(|| {
            let message = format!("there is no lease {uuid} on {}", self.network.describe());
            Error::new(ErrorKind::Missing, message)
                .with_lease(uuid)
                .hint("check the id and the network")
                .advise(Advice::ListApps)
        })
    }

    /// The pending and active leases, oldest first.
    pub(crate) async fn open_leases(&self, tenant: &Address) -> Result<Vec<Lease>, Error> {
        Ok(self.leases_at_one_height(tenant, read_leases(&self.chain, tenant).await?, 0).await?)
    }

    /// Lists from different blocks can both miss a lease that was acknowledged between them, and lists
    /// older than the sequence can miss the lease that the last transaction made.
    pub(crate) async fn leases_at_one_height(
        &self,
        tenant: &Address,
        mut lists: Lists,
        floor: u64,
    ) -> Result<Vec<Lease>, ChainError> {
        let height = floor.max(lists[0].height).max(lists[1].height);
        if lists.iter().any(|list| list.height != height) {
            lists = read_leases(&self.chain.at_height(height), tenant).await?;
        }
        let mut leases: Vec<_> = lists.into_iter().flat_map(|list| list.value).collect();
        leases.sort_by_key(|lease| lease.uuid);
        Ok(leases)
    }

    pub(crate) async fn provider_url(&self, lease: &Lease) -> Result<String, Error> {
        Ok(self.chain.provider(lease.provider_uuid).await?.map(|provider| provider.api_url).unwrap_or_default())
    }
}

type Lists = [At<Vec<Lease>>; 2];

pub(crate) async fn read_leases(chain: &ChainClient, tenant: &Address) -> Result<Lists, ChainError> {
    let read = |state| chain.leases(tenant, Some(state));
    Ok(try_join!(read(LeaseState::Pending), read(LeaseState::Active))?.into())
}
