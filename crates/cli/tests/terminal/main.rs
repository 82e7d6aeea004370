//! The commands for apps and money, through the real binary.
#![cfg(unix)]

mod accounts;
mod approval;
mod building;
mod changing;
#[path = "../common/mod.rs"]
mod common;
mod completions;
mod compose;
mod containers;
mod crowds;
mod damaged_journal;
mod deploying;
mod images;
mod init;
mod input;
mod interruptions;
mod manual_links;
mod mcp;
mod networks;
#[cfg(target_os = "linux")]
#[path = "../common/npm_project.rs"]
mod npm_project;
mod person;
mod projects;
mod prompts;
mod reports;
mod risks_in_files;
mod screens;
mod secrets;
mod settings;
mod templates;
mod upkeep;
mod user;
mod wallets;
