//! A module that describes the operations, and all that the flows take and give. `build.mjs` makes TypeScript of it.

#![cfg(target_arch = "wasm32")]

#[path = "../src/names.rs"]
mod names;

use names::{camel_case, with_camel_case_keys};
use purser_core::{
    CloseResult, DeployResult, DomainArgs, DomainResult, Failure, PartialFailure, Plan, Progress, Prompt,
    RecoveryOption, Report, Resumed,
};
use purser_operations::{Effect, Operation, Visitor, argument_schema, arguments::AppFiles, operations::visit_all};
use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};
use wasm_bindgen::prelude::*;

/// `definitions` has each type's schema by its name, and `operations` what `generate/operations.mjs` needs of each.
#[wasm_bindgen]
pub fn schemas() -> String {
    let mut generator = SchemaSettings::draft07().for_serialize().into_generator();
    generator.subschema_for::<(Plan, Prompt, Progress, PartialFailure, RecoveryOption, Failure, DomainArgs)>();
    generator.subschema_for::<(DeployResult, Resumed, DomainResult, Report, CloseResult)>();
    let mut describing = Describing { generator, operations: Vec::new() };
    visit_all(&mut describing);
    json!({"definitions": describing.generator.take_definitions(true), "operations": describing.operations}).to_string()
}

struct Describing {
    generator: SchemaGenerator,
    operations: Vec<Value>,
}

impl Visitor for Describing {
    fn visit<O: Operation>(&mut self) {
        let mut arguments = argument_schema::<O>();
        // The package reads no files, and so builds nothing.
        if let Some(properties) = arguments["properties"].as_object_mut() {
            properties.retain(|key, _| !AppFiles::IDS.contains(&key.as_str()) && key != "rebuild");
        }
        self.operations.push(json!({
            "name": O::DECLARATION.name,
            "functionName": camel_case(O::DECLARATION.name),
            "description": O::DECLARATION.description,
            "changes": O::DECLARATION.effect != Effect::Reads,
            "arguments": with_camel_case_keys(arguments),
            "result": self.generator.subschema_for::<O::Output>(),
        }));
    }
}
