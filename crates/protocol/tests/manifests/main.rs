//! Manifest rules, and the values that go into a manifest.

mod building;
mod reading;
mod rules;
mod secrets;
mod values;
