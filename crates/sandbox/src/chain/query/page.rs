//! Paging through an index.

use purser_protocol::proto::{PageRequest, PageResponse};

use super::Query;
use crate::{
    chain::error::{Outcome, sdk},
    store::Span,
};

/// Which of the chain's two paginators serves a listing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pager {
    /// The SDK's, for a whole collection.
    Sdk,
    /// The chain's own, for a listing by owner, state or activity.
    Filter,
}

impl Pager {
    pub(super) fn filter_if(filtered: bool) -> Self {
        if filtered { Self::Filter } else { Self::Sdk }
    }
}

impl Query<'_> {
    /// One page of the names under `index`, each passed through `load`.
    pub(super) fn page<T>(
        &self,
        pager: Pager,
        index: &str,
        request: Option<PageRequest>,
        load: impl Fn(&str) -> Option<T>,
    ) -> Outcome<(Vec<T>, Option<PageResponse>)> {
        let PageRequest { key, offset, limit, count_total, reverse } = request.unwrap_or_default();
        if pager == Pager::Sdk && offset > 0 && !key.is_empty() {
            let cause = "invalid request, either offset or key is expected, got both";
            return Err(sdk::UNKNOWN_REQUEST.with(format_args!("rpc error: code = Internal desc = {cause}")));
        }
        let mut span = Span::prefix(index).reversed(reverse);
        if !key.is_empty() {
            let cursor = format!("{index}{}", String::from_utf8_lossy(&key));
            // It walks the listing in search of the cursor, and so ends early if that entry has left.
            if pager == Pager::Filter && self.state.get::<()>(&cursor).is_none() {
                return Ok((Vec::new(), Some(PageResponse::default())));
            }
            span = span.from(cursor);
        }
        let size = |number: u64| usize::try_from(number).unwrap_or(usize::MAX);
        let mut names = self.state.names_in(index, span).skip(if key.is_empty() { size(offset) } else { 0 });
        let items =
            names.by_ref().take(if limit == 0 { 100 } else { size(limit) }).filter_map(|name| load(&name)).collect();
        let next_key = names.next().unwrap_or_default().into_bytes();
        let counted = key.is_empty() && (count_total || pager == Pager::Sdk && limit == 0);
        let total = if counted { self.state.names(index).count() as u64 } else { 0 };
        Ok((items, Some(PageResponse { next_key, total })))
    }
}
