//! The OpenAPI document. Its schemas are generated from the types that the routes read and write.

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use super::bodies::{
    Accepted, Capabilities, Delivered, Execute, Page, Queue, Refused, Respond, SessionList, StreamQuery,
};
use crate::{
    ids::{SessionId, TurnId},
    session::Snapshot,
    store::Envelope,
};

pub(super) fn document() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut schemas = Schemas(settings.into_generator());
    let id = json!([{"name": "id", "in": "path", "required": true, "schema": schemas.of::<SessionId>()}]);
    let turn_id = json!({"name": "turn_id", "in": "path", "required": true, "schema": schemas.of::<TurnId>()});
    let events = json!({
        "description": "Server-sent events. In each, `id` counts from 1, `event` is the type, and `data` fits this schema.",
        "content": {"text/event-stream": {"schema": schemas.of::<Envelope>()}},
    });
    let mut stream_parameters = schemas.query::<StreamQuery>();
    stream_parameters.push(json!({
        "name": "Last-Event-ID", "in": "header", "description": "Begin after this event.",
        "schema": {"type": "integer", "minimum": 0},
    }));
    let refused = schemas.json::<Refused>("The request was refused, and changed nothing.");

    let paths = json!({
        "/capabilities": {"get": {
            "operationId": "getCapabilities", "summary": "List the kinds of agent that are installed",
            "responses": {"200": schemas.json::<Capabilities>("The kinds."), "default": refused},
        }},
        "/execute": {"post": {
            "operationId": "execute", "summary": "Begin a turn",
            "description": "With `Accept: text/event-stream`, the response is the turn's stream.",
            "parameters": [{
                "name": "Idempotency-Key", "in": "header", "description": "The same as `idempotency_key`.",
                "schema": {"type": "string"},
            }],
            "requestBody": schemas.body::<Execute>(),
            "responses": {"202": schemas.json::<Accepted>("The turn has begun, or is queued."), "200": events, "default": refused},
        }},
        "/sessions": {"get": {
            "operationId": "listSessions", "summary": "List sessions", "parameters": schemas.query::<Page>(),
            "responses": {"200": schemas.json::<SessionList>("One page."), "default": refused},
        }},
        "/sessions/{id}": {
            "parameters": id,
            "get": {
                "operationId": "getSession", "summary": "Get a session's state",
                "responses": {"200": schemas.json::<Snapshot>("The session."), "default": refused},
            },
            "delete": {
                "operationId": "deleteSession", "summary": "Delete a session that is not in a turn",
                "responses": {"204": {"description": "It is gone."}, "default": refused},
            },
        },
        "/sessions/{id}/stream": {"parameters": id, "get": {
            "operationId": "streamSession", "summary": "Stream events up to the end of the latest turn",
            "parameters": stream_parameters, "responses": {"200": events, "default": refused},
        }},
        "/sessions/{id}/respond": {"parameters": id, "post": {
            "operationId": "respond", "summary": "Answer a question or a permission request",
            "requestBody": schemas.body::<Respond>(),
            "responses": {"200": schemas.json::<Delivered>("The agent has the answer."), "default": refused},
        }},
        "/sessions/{id}/interrupt": {"parameters": id, "post": {
            "operationId": "interrupt", "summary": "Stop the running turn and what it started",
            "responses": {"200": schemas.json::<Snapshot>("The turn has ended."), "default": refused},
        }},
        "/sessions/{id}/queue": {"parameters": id, "get": {
            "operationId": "listQueue", "summary": "List the prompts that wait for their turn",
            "responses": {"200": schemas.json::<Queue>("The queue."), "default": refused},
        }},
        "/sessions/{id}/queue/{turn_id}": {"parameters": [id[0], turn_id], "delete": {
            "operationId": "withdrawPrompt", "summary": "Take a prompt out of the queue",
            "responses": {"204": {"description": "It will not run."}, "default": refused},
        }},
        "/views/{path}": {"get": {
            "operationId": "readView", "summary": "Read a document that the console shows, with no turn",
            "parameters": [{"name": "path", "in": "path", "required": true, "schema": {"type": "string"}}],
            "responses": {"200": schemas.json::<Value>("Its shape may change with the console."), "default": refused},
        }},
        "/mcp": {"post": {
            "operationId": "callTools", "summary": "The MCP server of the agents that this service runs",
            "description": "It takes only the token that a running agent was given.",
            "responses": {"200": schemas.json::<Value>("A JSON-RPC response."), "default": refused},
        }},
        "/openapi.json": {"get": {
            "operationId": "getOpenApi", "summary": "Get this document",
            "responses": {"200": schemas.json::<Value>("This document."), "default": refused},
        }},
    });
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Agent Service", "version": env!("CARGO_PKG_VERSION")},
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas.0.take_definitions(true),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })
}

struct Schemas(SchemaGenerator);

impl Schemas {
    fn of<T: JsonSchema>(&mut self) -> Value {
        self.0.subschema_for::<T>().into()
    }

    fn json<T: JsonSchema>(&mut self, description: &str) -> Value {
        json!({"description": description, "content": {"application/json": {"schema": self.of::<T>()}}})
    }

    fn body<T: JsonSchema>(&mut self) -> Value {
        json!({"required": true, "content": {"application/json": {"schema": self.of::<T>()}}})
    }

    fn query<T: JsonSchema>(&mut self) -> Vec<Value> {
        let schema = Value::from(T::json_schema(&mut self.0));
        let fields = schema["properties"].as_object().into_iter().flatten();
        fields.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema})).collect()
    }
}
