//! What can befall a process, and how each thing is brought about.

use std::{sync::OnceLock, time::Duration};

use purser_protocol::{
    Address, Coin, KeySigner, MetaHash,
    chain::{Message, NewItem},
};
use purser_sandbox::{Fault, Fred, Injection, PWR};
use tokio::time::sleep;

use super::{process::Process, script::App, world::World};

#[derive(Clone, Copy, Debug)]
pub(super) enum Mishap {
    /// The process dies, with no chance to do anything more.
    Crash,
    Abort,
    /// The process stands still, as when a laptop's lid is closed.
    Stall(Duration),
    Fault(Injection),
    /// The next writes report failure. A disk can do that and keep the data.
    DiskFails {
        writes: u32,
        keeps_them: bool,
    },
    DiskUnreadable {
        reads: u32,
    },
    /// The next broadcast times out, and reaches the node this much later.
    LateBroadcast(Duration),
    /// Blocks leave the mempool alone for this long.
    SlowMempool(Duration),
    /// The node makes one more block, restarts, and for a while answers from behind that block.
    RestartBehind,
    /// From now on, the node's address leads to a node of another chain, where the wallet has an account too.
    OtherChain,
    /// The node has lost its state, and answers from the blocks that it has replayed so far.
    ReplayingNode,
    /// From now on, simulations name this share of the true gas.
    WrongGas {
        percent: u64,
    },
    PriceDoubles,
    /// The containers of the app's oldest running lease die.
    AppCrashes,
    /// Someone else claims the app's domain.
    DomainTaken,
    /// A program that is not purser uses the same key. Its transaction waits this many blocks.
    OtherClient {
        does: Errand,
        pending_blocks: u64,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Errand {
    BuyCredit,
    LeaseSameApp,
}

impl From<Injection> for Mishap {
    fn from(injection: Injection) -> Self {
        Self::Fault(injection)
    }
}

impl From<Fault> for Mishap {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault.into())
    }
}

impl Mishap {
    /// Those that only arm something are counted as having struck where they take effect.
    pub(super) async fn befall(self, process: &Process) {
        let (world, app) = (&process.world, process.run.flow.app().unwrap_or_default());
        let sandbox = &world.sandbox;
        match self {
            Self::Crash => {
                world.struck("crash");
                process.die().await;
            }
            Self::Abort => {
                world.struck("abort");
                process.abort.abort();
            }
            Self::Stall(time) => {
                world.struck("stall");
                sleep(time).await;
            }
            Self::Fault(injection) => sandbox.inject(injection),
            Self::DiskFails { writes, keeps_them } => process.troubles().failing_writes = (writes, keeps_them),
            Self::DiskUnreadable { reads } => process.troubles().failing_reads = reads,
            Self::LateBroadcast(delay) => process.detours().broadcast_delay = Some(delay),
            Self::WrongGas { percent } => process.detours().gas_percent = Some(percent),
            Self::OtherChain => process.detours().other_chain = Some(world.other_chain()),
            Self::ReplayingNode => process.detours().to_replay = 1..world.ledger().height,
            Self::SlowMempool(time) => {
                world.struck("slow-mempool");
                sandbox.hold_mempool(true).unwrap();
                let sandbox = sandbox.clone();
                tokio::spawn(async move {
                    sleep(time).await;
                    sandbox.hold_mempool(false).unwrap();
                });
            }
            Self::RestartBehind => {
                world.struck("restart-behind");
                sleep(world.setting.block_time).await;
                sandbox.restart_node().unwrap();
                sandbox.inject(Fault::LaggingNode.times(30));
            }
            Self::PriceDoubles => {
                world.struck("price-doubles");
                sandbox.set_price(sandbox.sku(Fred::First, App::SIZE).unwrap(), Coin::new(7200u64, PWR)).unwrap();
            }
            Self::AppCrashes => {
                if let Some(lease) = world.leases_of(app).into_iter().find(|lease| sandbox.crash(lease.uuid).is_ok()) {
                    world.struck("app-crash");
                    world.evidence().crashed.push(lease.uuid);
                }
            }
            Self::DomainTaken => take_domain(world, app).await,
            Self::OtherClient { does, pending_blocks } => {
                let message = match does {
                    Errand::BuyCredit => Message::FundCredit(Coin::new(1u64, PWR)),
                    Errand::LeaseSameApp => new_lease(world, app, Some(app.meta_hash())),
                };
                let ours = sandbox.address();
                sandbox.send_as_other_client(&ours, vec![message.encode(&ours)], pending_blocks).unwrap();
                world.struck(if pending_blocks == 0 { "other-client-committed" } else { "other-client-pending" });
                if pending_blocks == 0 {
                    sleep(world.setting.block_time).await;
                }
            }
        }
    }
}

fn new_lease(world: &World, app: App, hash: Option<MetaHash>) -> Message {
    let sku_uuid = world.sandbox.sku(Fred::First, App::SIZE).unwrap();
    let item = |name: &Option<&str>| NewItem { sku_uuid, quantity: 1, service_name: name.map(Into::into) };
    Message::CreateLease(app.services().iter().map(item).collect(), hash)
}

/// A stranger gets a lease, and then puts a claim in the mempool.
async fn take_domain(world: &World, app: App) {
    /// The first wallet that is added is the same in every sandbox, and deriving it is slow.
    static STRANGER: OnceLock<Address> = OnceLock::new();
    let sandbox = &world.sandbox;
    if !world.struck("domain-taken") {
        return;
    }
    let tokens = [Coin::new(100_000_000u64, PWR)];
    let phrase = sandbox.add_wallet(&tokens, &tokens).unwrap();
    let stranger = STRANGER.get_or_init(|| KeySigner::from_mnemonic(&phrase, "manifest").unwrap().address().clone());
    let send = |message: Message| sandbox.send_as_other_client(stranger, vec![message.encode(stranger)], 0).unwrap();
    send(new_lease(world, App::PLAIN, Some(MetaHash::of(b"never uploaded"))));
    sleep(world.setting.block_time).await;
    if let Some(lease) = world.ledger().leases.iter().find(|lease| lease.tenant == *stranger) {
        send(Message::SetDomain { lease: lease.uuid, service: None, domain: Some(app.domain()) });
    }
}
