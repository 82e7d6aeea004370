//! The Agent Service: coding agents behind a localhost HTTP and SSE contract.
//!
//! [`Service`] runs it and [`conform`] checks any implementation of the contract. Inside, a request passes from `http`
//! to its `session`, which drives an `agent` and writes to the `store`. Streams read only what the store has.
//!
//! ```no_run
//! # async fn example() -> Result<(), purser_service::StartError> {
//! let mut config = purser_service::Config::new("/var/lib/agents".into(), "/srv/project".into());
//! config.environment = std::env::vars_os().collect();
//! let service = purser_service::Service::start(config).await?;
//! println!("{}", service.url());
//! service.run(async { tokio::signal::ctrl_c().await.unwrap() }).await;
//! # Ok(())
//! # }
//! ```

mod agent;
mod attachment;
mod config;
pub mod conform;
mod event;
mod excerpt;
mod http;
mod ids;
pub mod job;
mod json;
mod platform;
mod refusal;
pub mod relay;
mod service;
mod session;
mod store;
mod views;

#[cfg(fuzzing)]
pub use self::agent::invariants::fuzz_agent;
pub use self::{
    config::{Config, DEFAULT_PORT, Settings},
    http::gateway::{Gateway, Responder, ResponseBody},
    service::{Service, StartError},
    views::Views,
};
