//! A module that gives the JSON Schema of all that the flows take and give. `build.mjs` makes TypeScript of it.

#![cfg(target_arch = "wasm32")]

use purser_core::{
    CloseResult, DeployResult, DomainArgs, DomainResult, Failure, PartialFailure, Plan, Progress, Prompt,
    RecoveryOption, Report, Resumed, UpResult,
};
use schemars::generate::SchemaSettings;
use wasm_bindgen::prelude::*;

/// Each type's schema, by its name.
#[wasm_bindgen]
pub fn schemas() -> String {
    let mut generator = SchemaSettings::draft07().for_serialize().into_generator();
    generator.subschema_for::<(Plan, Prompt, Progress, PartialFailure, RecoveryOption, Failure, DomainArgs)>();
    generator.subschema_for::<(DeployResult, UpResult, Resumed, DomainResult, Report, CloseResult)>();
    serde_json::Value::from(generator.take_definitions(true)).to_string()
}
