//! The plans that wait for a person, because their MCP client has no forms.
//!
//! What is stored is the model's call, and never an approval. Whoever answers takes a [`Claim`], plans the call afresh
//! and signs in their own process. So the person sees the plan as it is now, and a forged record can only propose.

mod arguments;
mod claim;
mod record;
mod store;
mod wallet;
mod watched_host;

pub use claim::Claim;
pub(crate) use record::{Outcome, Record, Stage, Status};
pub use record::{PlanId, WaitingPlan};
pub use store::{Listing, WaitingPlans};
pub use wallet::KeyfileMark;
pub(crate) use {arguments::StoredArguments, store::Proposal};
