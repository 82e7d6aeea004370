//! The work that spends money or changes an app. Each flow is one function, which reads as its steps.

mod accounts;
mod address;
mod backup_now;
mod close;
mod credit;
mod deploy;
mod domain;
mod domain_address;
mod faucet;
mod maintenance;
mod outcome;
mod payment;
mod reachability;
mod readiness_reporter;
mod resume;
mod run;
mod secrets;
mod single_transaction;
mod top_up;
mod transfer;

pub use accounts::AccountResult;
pub(crate) use accounts::{buy_for_account_by_rule, close_account, create_account, fund_account, refill_allowance};
pub use backup_now::BackupResult;
pub(crate) use backup_now::take_backup;
pub use close::{CloseResult, StopOutcome};
pub(crate) use close::{close_app, close_one_lease};
pub use credit::FundResult;
pub(crate) use credit::buy_credit;
pub(crate) use deploy::{
    allow_repository, find_repository_of_spec, find_secrets_for_deploy, move_app, plan_deploy, restore_lease,
    run_deploy,
};
pub(crate) use domain::manage_domain;
pub use domain::{DomainArgs, DomainHolder, DomainResult, DomainState};
pub use faucet::FaucetResult;
pub(crate) use faucet::request_faucet;
pub use maintenance::ReleaseResult;
pub(crate) use maintenance::{restart_or_roll_back, update_with_manifest};
pub(crate) use reachability::{AddressReply, PortCheck, check_ports};
pub use resume::Resumed;
pub(crate) use resume::{abandon_operation, resume_operations, resume_prompt};
pub(crate) use run::{report_failure, run_call, run_flow};
pub use secrets::{AppSecret, SecretResult};
pub(crate) use secrets::{list_secrets, read_secret, read_values, set_secret};
pub(crate) use top_up::{HOUR, TopUp, buy_by_rule};
pub(crate) use transfer::{buy_credit_for, send_tokens};
