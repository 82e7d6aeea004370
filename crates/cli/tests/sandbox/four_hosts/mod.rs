//! The same inputs give the same plans and errors in the terminal, MCP, the `manifest` kind and the npm package.

#![cfg(unix)]

mod hosts;
mod rows;

use std::collections::BTreeSet;

use hosts::{Form, Host, Hosts};
use rows::{Expected, Row};
use serde_json::Value;

/// All that may differ between a spec in a file and the same spec inline.
const NAMING_THE_FILES: [&str; 3] = ["/files", "/text", "/error/message"];

#[test]
#[ignore = "end-to-end: needs node and e2e/js/install.sh"]
fn every_host_gives_the_same_plans_and_errors() {
    let hosts = Hosts::start();
    let rows = rows::all(|size| hosts.sku_id(size));
    let faults: Vec<_> = rows.iter().flat_map(|row| check(row, &hosts)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Each way in which a host's answer is not what the row expects, or not what the first host gave.
fn check(row: &Row, hosts: &Hosts) -> Vec<String> {
    let mut faults = Vec::new();
    let mut first_of_each_form = Vec::new();
    for form in [Form::Files, Form::Inline] {
        let mut first = None;
        for (index, host) in [Host::Terminal, Host::Mcp, Host::ManifestKind, Host::Npm].into_iter().enumerate() {
            let Some(answer) = hosts.send(host, form, &row.input) else { continue };
            let mut report = |fault: String| faults.push(format!("{}, in {host:?}, {form:?}: {fault}", row.name));
            if !is_as_expected(&answer, &row.expected, index) {
                report(format!("this was not expected: {answer}"));
            }
            // The row has said what these are in each host.
            let answer = without(answer, &["/error/code", "/error/details/hint"]);
            differences("", first.get_or_insert_with(|| answer.clone()), &answer).into_iter().for_each(report);
        }
        first_of_each_form.extend(first.map(|answer| without(answer, &NAMING_THE_FILES)));
    }
    if let [from_files, inline] = &first_of_each_form[..] {
        faults.extend(differences("", from_files, inline).iter().map(|fault| format!("{}, inline: {fault}", row.name)));
    }
    faults
}

fn is_as_expected(answer: &Value, expected: &Expected, index_of_host: usize) -> bool {
    match expected {
        Expected::Plan(pointer, value) => answer.pointer(pointer) == Some(value),
        Expected::Error(codes, hints) => {
            let hint = answer["error"]["details"]["hint"].as_str().unwrap_or_default();
            answer["error"]["code"] == codes[index_of_host] && hint.contains(hints[index_of_host])
        }
    }
}

fn without(mut answer: Value, pointers: &[&str]) -> Value {
    for pointer in pointers {
        answer.pointer_mut(pointer).map(Value::take);
    }
    answer
}

fn differences(pointer: &str, first: &Value, other: &Value) -> Vec<String> {
    match (first, other) {
        (Value::Object(left), Value::Object(right)) => {
            let keys: BTreeSet<_> = left.keys().chain(right.keys()).collect();
            keys.into_iter()
                .flat_map(|key| differences(&format!("{pointer}/{key}"), &first[key], &other[key]))
                .collect()
        }
        _ if first == other => Vec::new(),
        _ => vec![format!("{pointer} is {other}, and was first {first}")],
    }
}
