//! The sandbox's rules, met through its wire protocols under a paused clock.

mod billing;
mod data;
mod domains;
mod failures;
mod faults;
mod fee_grants;
mod images;
mod node;
mod outages;
mod paging;
mod providers;
mod refusals;
mod releases;
mod storage;
mod tenant;
