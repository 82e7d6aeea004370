//! A relay, an adapter and devices in one process, over loopback.

mod formats;
mod permissions;
mod relaying;
mod repeats;
mod service;
mod world;
