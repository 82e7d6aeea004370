use prost::Message as _;
use purser_protocol::{
    chain::{ChainError, Message},
    proto::{
        PageRequest, PageResponse,
        billing::{LeaseState, QueryLeasesRequest, QueryLeasesResponse},
    },
};

use crate::tenant::*;

async fn list(tenant: &Tenant, state: LeaseState, page: PageRequest) -> Result<(usize, PageResponse), ChainError> {
    let request = QueryLeasesRequest { pagination: Some(page), state_filter: state.into() }.encode_to_vec();
    let bytes = tenant.chain.query_raw("/liftedinit.billing.v1.Query/Leases", &request).await?.value.unwrap();
    let reply = QueryLeasesResponse::decode(&*bytes).unwrap();
    Ok((reply.leases.len(), reply.pagination.unwrap()))
}

async fn with_three_leases() -> Tenant {
    let tenant = Tenant::new();
    for _ in 0..3 {
        tenant.create(vec![item(tenant.nano(), "", 1)], WEB).await;
    }
    tenant
}

#[tokio::test(start_paused = true)]
async fn a_filtered_listing_is_counted_only_on_request() {
    let tenant = with_three_leases().await;
    for (state, count_total, total) in
        [(LeaseState::Unspecified, false, 3), (LeaseState::Pending, false, 0), (LeaseState::Pending, true, 3)]
    {
        let (count, page) = list(&tenant, state, PageRequest { count_total, ..Default::default() }).await.unwrap();
        assert_eq!((count, page.total), (3, total));
    }
}

#[tokio::test(start_paused = true)]
async fn a_filtered_listing_ends_early_when_the_lease_at_its_cursor_leaves() {
    let tenant = with_three_leases().await;
    let (_, first) = list(&tenant, LeaseState::Pending, PageRequest { limit: 1, ..Default::default() }).await.unwrap();
    let cursor = str::from_utf8(&first.next_key).unwrap().parse().unwrap();
    let rest = PageRequest { key: first.next_key, ..Default::default() };
    let with_offset = PageRequest { offset: 1, ..rest.clone() };
    assert_eq!(list(&tenant, LeaseState::Pending, with_offset.clone()).await.unwrap().0, 2);
    assert!(list(&tenant, LeaseState::Unspecified, with_offset).await.is_err());

    tenant.send(Message::CancelLeases(vec![cursor])).await.unwrap();
    assert_eq!(list(&tenant, LeaseState::Pending, rest.clone()).await.unwrap(), (0, PageResponse::default()));
    assert_eq!(list(&tenant, LeaseState::Unspecified, rest).await.unwrap().0, 2);
}
