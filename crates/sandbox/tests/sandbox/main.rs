//! The sandbox's rules, met through its wire protocols under a paused clock.

mod billing;
mod faults;
mod node;
mod paging;
mod providers;
mod refusals;
mod storage;
mod tenant;
