//! Paging through an index.

use purser_protocol::proto::{PageRequest, PageResponse};

use super::Query;
use crate::{
    chain::error::{Outcome, sdk},
    store::Span,
};

impl Query<'_> {
    /// One page of the names under `index`, each passed through `load`.
    pub(super) fn page<T>(
        &self,
        index: &str,
        request: Option<PageRequest>,
        load: impl Fn(&str) -> Option<T>,
    ) -> Outcome<(Vec<T>, Option<PageResponse>)> {
        let PageRequest { key, offset, limit, count_total, reverse } = request.unwrap_or_default();
        if offset > 0 && !key.is_empty() {
            let cause = "invalid request, either offset or key is expected, got both";
            return Err(sdk::UNKNOWN_REQUEST.with(format_args!("rpc error: code = Internal desc = {cause}")));
        }
        let mut span = Span::prefix(index).reversed(reverse);
        if !key.is_empty() {
            span = span.from(format!("{index}{}", String::from_utf8_lossy(&key)));
        }
        let size = |number: u64| usize::try_from(number).unwrap_or(usize::MAX);
        let mut names = self.state.names_in(index, span).skip(size(offset));
        let items =
            names.by_ref().take(if limit == 0 { 100 } else { size(limit) }).filter_map(|name| load(&name)).collect();
        let next_key = names.next().unwrap_or_default().into_bytes();
        // A request without a limit is counted too, and one with a key never is.
        let total =
            if (count_total || limit == 0) && key.is_empty() { self.state.names(index).count() as u64 } else { 0 };
        Ok((items, Some(PageResponse { next_key, total })))
    }
}
