//! When the credit that pays for one lease runs out.

use std::{pin::pin, time::Duration};

use futures_util::{
    future::{Either, select},
    try_join,
};
use jiff::Timestamp;
use purser_protocol::LeaseUuid;

use crate::model::{Client, CreditLine, first_to_run_out};

pub(crate) async fn credit_runs_out_at(client: &Client, lease: LeaseUuid) -> Option<Timestamp> {
    const PATIENCE: Duration = Duration::from_secs(5);
    let read = async {
        let tenant = client.signer.account().await.ok()?.address;
        let account = async { Ok(client.chain.credit_account(&tenant).await?) };
        let (status, leases, account) = try_join!(client.node_status(), client.open_leases(&tenant), account).ok()?;
        let own = leases.iter().find(|open| open.uuid == lease)?;
        let mut lines = CreditLine::all(account.as_ref(), &leases, status.time);
        lines.retain(|line| line.pays_for(own));
        first_to_run_out(&lines, status.time)
    };
    match select(Box::pin(read), pin!(client.clock.sleep(PATIENCE))).await {
        Either::Left((at, _)) => at,
        Either::Right(_) => None,
    }
}
