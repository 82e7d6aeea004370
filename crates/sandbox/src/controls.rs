//! What a test can do that a tenant cannot. Each control has taken effect when it returns, unless it says otherwise.

use purser_protocol::{
    Address, Coin, LeaseUuid, Mnemonic, ProviderUuid, SkuUuid, TxHash,
    proto::{
        self, Any,
        billing::{Lease, LeaseState, Params},
        sku::{Provider, Sku, Unit},
    },
};

use crate::{
    Fred, Sandbox, SandboxError, StartFailure,
    chain::{
        billing::{Of, PARAMS, state_name},
        catalog::{price_per_second, skus_index},
        coins::Coins,
        exec::Exec,
        sha256,
        state::State,
    },
    fred::Offer,
    genesis::wallet_key,
    keys::Key,
    world::World,
};

type Result<T = ()> = std::result::Result<T, SandboxError>;

/// A SKU for [`Sandbox::add_sku`]. It has no disk unless that is asked for.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewSku {
    provider: Fred,
    sku: Sku,
    offer: Offer,
}

impl NewSku {
    /// A SKU with a price for an hour, which must be a multiple of 3,600.
    pub fn hourly(provider: Fred, name: &str, price: Coin) -> Self {
        let (name, unit, base_price) = (name.to_owned(), Unit::PerHour.into(), Some(wire(&price)));
        Self {
            provider,
            sku: Sku { name, unit, base_price, active: true, ..Default::default() },
            offer: Offer::default(),
        }
    }

    /// A SKU with a price for a day, which must be a multiple of 86,400.
    pub fn daily(provider: Fred, name: &str, price: Coin) -> Self {
        let mut new = Self::hourly(provider, name, price);
        new.sku.set_unit(Unit::PerDay);
        new
    }

    /// Gives it disk.
    pub fn with_disk(self) -> Self {
        Self { offer: Offer { disk: true, ..self.offer }, ..self }
    }

    /// Makes it one that runs nothing: its leases are acknowledged at once, and take no manifest.
    pub fn billing_only(self) -> Self {
        Self { offer: Offer { billing_only: true, ..self.offer }, ..self }
    }
}

/// A SKU, with what its provider knows about it and the chain does not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Size {
    /// Its id.
    pub uuid: SkuUuid,
    /// Who offers it.
    pub provider: ProviderUuid,
    /// Its name.
    pub name: String,
    /// Whether an image's `VOLUME`s persist on it.
    pub has_disk: bool,
}

/// Wallets and the catalog.
impl Sandbox {
    /// A new wallet. Without balances it has no account, and without credit no credit account.
    pub fn add_wallet(&self, balances: &[Coin], credit: &[Coin]) -> Result<Mnemonic> {
        self.with(|world| {
            let number = world.since_genesis(|exec| exec.state.count("wallets"));
            let entropy = sha256([world.genesis.entropy.as_slice(), &number.to_be_bytes()].concat());
            let key = Key::of_wallet(&entropy);
            world.store.set(&wallet_key(&key.address), Some(key.to_bytes()));
            world.since_genesis(|exec| exec.state.endow(&key.address, &coins(balances), &coins(credit)));
            Mnemonic::from_entropy(&entropy)
        })
    }

    /// Adds to any address's balances and credit, in a block of its own.
    pub fn give(&self, address: &Address, balances: &[Coin], credit: &[Coin]) -> Result {
        self.with(|world| world.decree(|exec| exec.state.endow(address.as_str(), &coins(balances), &coins(credit))))
    }

    /// The id of a provider's oldest SKU of this name.
    pub fn sku(&self, provider: Fred, name: &str) -> Result<SkuUuid> {
        self.with(|world| {
            let state = world.state();
            let mut skus = state.names(&skus_index(Some(&world.genesis.providers[provider as usize]), false));
            let found = skus.find(|uuid| state.sku(uuid).is_some_and(|sku| sku.name == name));
            found
                .and_then(|uuid| uuid.parse().ok())
                .ok_or_else(|| refused(format!("this provider has no SKU {name:?}")))
        })?
    }

    /// Every SKU, oldest first, whether or not it can be leased now.
    pub fn sizes(&self) -> Result<Vec<Size>> {
        self.with(|world| {
            let state = world.state();
            let size = |uuid: String| {
                let sku = state.sku(&uuid)?;
                let has_disk = world.offer(&uuid).disk;
                Some(Size {
                    uuid: uuid.parse().ok()?,
                    provider: sku.provider_uuid.parse().ok()?,
                    name: sku.name,
                    has_disk,
                })
            };
            state.names(&skus_index(None, false)).filter_map(size).collect()
        })
    }

    /// Adds a SKU to the catalog.
    pub fn add_sku(&self, NewSku { provider, mut sku, offer }: NewSku) -> Result<SkuUuid> {
        check_price(&sku)?;
        self.with(|world| {
            sku.provider_uuid.clone_from(&world.genesis.providers[provider as usize]);
            world.since_genesis(|exec| {
                sku.uuid = exec.mint_uuid("skus");
                exec.state.put_sku(&sku);
            });
            world.store.save(&Offer::key(&sku.uuid), &offer);
            sku.uuid.parse().expect("the chain minted it")
        })
    }

    /// Changes the price of a SKU's hour or day. Leases keep the price that they locked.
    pub fn set_price(&self, sku: SkuUuid, price: Coin) -> Result {
        self.edit_sku(sku, |sku| sku.base_price = Some(wire(&price)))
    }

    /// Lets a SKU be leased, or not. Its leases go on.
    pub fn set_sku_active(&self, sku: SkuUuid, active: bool) -> Result {
        self.edit_sku(sku, |sku| sku.active = active)
    }

    /// Lets a provider take new leases, or not.
    pub fn set_provider_active(&self, provider: Fred, active: bool) -> Result {
        self.edit_provider(provider, |provider| provider.active = active)
    }

    /// Changes the API URL that the chain gives for a provider, to any text.
    pub fn set_provider_url(&self, provider: Fred, url: &str) -> Result {
        self.edit_provider(provider, |provider| provider.api_url = url.to_owned())
    }

    /// Changes the billing parameters, within the ranges that the chain allows.
    pub fn edit_params(&self, edit: impl FnOnce(&mut Params)) -> Result {
        self.with(|world| {
            let mut params = world.state().params();
            edit(&mut params);
            let allowed = (1..=10_000).contains(&params.max_leases_per_tenant)
                && (1..=1000).contains(&params.max_pending_leases_per_tenant)
                && (1..=100).contains(&params.max_items_per_lease)
                && (1..=2_592_000).contains(&params.min_lease_duration)
                && (60..=86_400).contains(&params.pending_timeout)
                && params.allowed_list.is_empty();
            if !allowed {
                return Err(refused("a billing parameter is outside its range, or the allowed list is not empty"));
            }
            world.decree(|exec| exec.state.put(PARAMS.to_owned(), &params));
            Ok(())
        })?
    }

    fn edit_sku(&self, uuid: SkuUuid, edit: impl FnOnce(&mut Sku)) -> Result {
        self.with(|world| {
            let mut sku =
                world.state().sku(&uuid.to_string()).ok_or_else(|| refused(format!("there is no SKU {uuid}")))?;
            edit(&mut sku);
            check_price(&sku).map(|()| world.decree(|exec| exec.state.put_sku(&sku)))
        })?
    }

    fn edit_provider(&self, fred: Fred, edit: impl FnOnce(&mut Provider)) -> Result {
        self.with(|world| {
            let mut provider = world.state().provider(&world.genesis.providers[fred as usize]).unwrap_or_default();
            edit(&mut provider);
            world.decree(|exec| exec.state.put_provider(&provider));
        })
    }
}

/// The node.
impl Sandbox {
    /// Restarts the node, which forgets its mempool and which transactions it has seen.
    pub fn restart_node(&self) -> Result {
        self.with(|world| world.restart_node())
    }

    /// Drops what is in the mempool. The node still remembers having seen it.
    pub fn evict_mempool(&self) -> Result {
        self.with(|world| world.evict_mempool())
    }

    /// While held, admitted transactions stay pending, and the blocks go on without them.
    pub fn hold_mempool(&self, held: bool) -> Result {
        self.with(|world| world.hold_mempool(held))
    }

    /// Signs and sends messages with the key of one of the sandbox's wallets, as a second machine would.
    ///
    /// The transaction pays its fee in PWR, and lands once `pending_blocks` blocks have gone by without it.
    pub fn send_as_other_client(&self, signer: &Address, messages: Vec<Any>, pending_blocks: u64) -> Result<TxHash> {
        self.with(|world| {
            let key = world.wallet(signer.as_str());
            let key = key.ok_or_else(|| refused(format!("{signer} is not one of the sandbox's wallets")))?;
            let bytes = world.send_beside(&key, messages, pending_blocks).map_err(|error| refused(error.log))?;
            Ok(sha256(bytes).into())
        })?
    }
}

/// The providers.
impl Sandbox {
    /// While held, the providers take uploads and do nothing with them, so the leases stay pending.
    pub fn hold_leases(&self, held: bool) -> Result {
        self.with(|world| world.hold_leases(held))
    }

    /// Has the provider acknowledge a pending lease in the next block, with or without a manifest.
    pub fn acknowledge(&self, lease: LeaseUuid) -> Result {
        self.with_lease(lease, LeaseState::Pending, |world, lease| world.acknowledge_early(&lease.uuid))
    }

    /// Has the provider reject a pending lease in the next block.
    pub fn reject(&self, lease: LeaseUuid, reason: &str) -> Result {
        self.with_lease(lease, LeaseState::Pending, |world, lease| world.reject(lease, reason))
    }

    /// Has the provider close an active lease in the next block.
    pub fn close(&self, lease: LeaseUuid, reason: &str) -> Result {
        self.with_lease(lease, LeaseState::Active, |world, lease| world.close(lease, reason))
    }

    /// Expires a pending lease without waiting for its time to run out.
    pub fn expire(&self, lease: LeaseUuid) -> Result {
        self.with_lease(lease, LeaseState::Pending, |world, lease| world.expire_early(&lease.uuid))
    }

    /// Kills a ready app's containers. The provider's next sweep starts them again, or closes the lease.
    pub fn crash(&self, lease: LeaseUuid) -> Result {
        self.kill(lease, true)
    }

    /// The same, but the provider misses the event. Until its next sweep it calls the app `ready`, and only
    /// `/connection` shows that the containers have `exited`.
    pub fn crash_unnoticed(&self, lease: LeaseUuid) -> Result {
        self.kill(lease, false)
    }

    fn kill(&self, lease: LeaseUuid, is_noticed: bool) -> Result {
        let crashed = self.with_lease(lease, LeaseState::Active, |world, lease| world.crash(lease, is_noticed))?;
        if crashed { Ok(()) } else { Err(refused(format!("lease {lease} is not ready"))) }
    }

    /// Fails every simulated start of a manifest that has this text in it. `None` lets them start again.
    pub fn fail_starts(&self, text: &str, failure: Option<StartFailure>) -> Result {
        self.with(|world| world.fail_starts(text, failure))
    }

    /// Says whether a provider retains the data of a lease that ends. At first, only the second one does.
    pub fn set_retention(&self, provider: Fred, is_on: bool) -> Result {
        self.with(|world| world.set_retention(provider, is_on))
    }

    /// The leases whose containers answer for a custom domain now, oldest first. That trails what the chain says.
    pub fn routed_to(&self, domain: &str) -> Result<Vec<LeaseUuid>> {
        self.with(|world| {
            let state = world.state();
            let is_routed = |lease: &Lease| {
                world.routed_domains(lease, &world.workload(&lease.uuid)).iter().any(|routed| routed == domain)
            };
            let leases = state.leases(Of::All, LeaseState::Unspecified);
            leases.filter(is_routed).filter_map(|lease| lease.uuid.parse().ok()).collect()
        })
    }

    /// Has the provider lose an active lease's containers and manifest for good. The lease is still billed.
    pub fn drop_workload(&self, lease: LeaseUuid) -> Result {
        self.with_lease(lease, LeaseState::Active, |world, lease| world.drop_workload(lease))
    }

    fn with_lease<T>(
        &self,
        uuid: LeaseUuid,
        state: LeaseState,
        work: impl FnOnce(&mut World<'_>, &Lease) -> T,
    ) -> Result<T> {
        self.with(|world| {
            let lease = world.state().lease(&uuid.to_string()).filter(|lease| lease.state() == state);
            let lease = lease.ok_or_else(|| refused(format!("there is no lease {uuid} in {}", state_name(state))))?;
            Ok(work(world, &lease))
        })?
    }
}

impl World<'_> {
    /// Changes the state without a block, so that even a node that lags has always known it.
    fn since_genesis<T>(&mut self, work: impl FnOnce(&mut Exec<'_>) -> T) -> T {
        let mut exec = Exec::new(State::latest(self.store), &self.genesis.chain_id, self.head.height, self.head.time);
        let value = work(&mut exec);
        let changes = exec.state.changes;
        State::commit(self.store, changes, None);
        value
    }
}

fn check_price(sku: &Sku) -> Result {
    price_per_second(sku).map(drop).ok_or_else(|| refused("a price must be a whole, positive amount for each second"))
}

fn wire(coin: &Coin) -> proto::Coin {
    proto::Coin { denom: coin.denom.as_str().to_owned(), amount: coin.amount.to_string() }
}

fn coins(list: &[Coin]) -> Coins {
    Coins::from_proto(&list.iter().map(wire).collect::<Vec<_>>())
}

fn refused(why: impl Into<String>) -> SandboxError {
    SandboxError::Refused(why.into())
}
