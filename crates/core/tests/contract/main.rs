//! The flows, run against the sandbox and judged by its ledger.

mod accounts;
mod address;
mod advice;
mod close;
mod credit;
mod data;
mod deploy;
mod doctor;
mod domain;
mod images;
mod library;
mod limits;
mod logs;
mod lost_journal;
mod overview;
mod plan_data;
mod reads;
mod reports;
mod restore;
mod resume;
mod secrets;
mod support;
mod transfers;
mod watch;
