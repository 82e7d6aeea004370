// Builds the package into dist/. With --debug the module is quick to build and several times larger.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { compile } from "json-schema-to-typescript";

/** @typedef {import("json-schema-to-typescript").JSONSchema} Schema */

const TARGET = "wasm32-unknown-unknown";
const isDebug = process.argv.includes("--debug");

process.chdir(fileURLToPath(new URL(".", import.meta.url)));
const metadata = execFileSync("cargo", ["metadata", "--no-deps", "--format-version=1"], { encoding: "utf8" });
/** @type {string} */
const targets = JSON.parse(metadata).target_directory;
const modules = join(targets, TARGET, isDebug ? "debug" : "wasm");
const scratch = join(targets, "bindgen");

for (const folder of ["dist", "src/generated"]) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
}
const profile = `--profile=${isDebug ? "dev" : "wasm"}`;
run("cargo", "build", "--locked", "--package=purser-wasm", "--lib", "--examples", `--target=${TARGET}`, profile);
bindgen(join(modules, "purser_wasm.wasm"), "purser", "src/generated");
bindgen(join(modules, "examples/schemas.wasm"), "schemas", scratch);
writeFileSync("src/generated/types.ts", await types());
run(process.execPath, "node_modules/typescript/bin/tsc");
for (const file of ["purser.js", "purser_bg.wasm"]) cpSync(join("src/generated", file), join("dist/generated", file));
for (const file of ["LICENSE-APACHE", "LICENSE-MIT"]) cpSync(join("..", file), join("dist", file));

/**
 * @param {string} program
 * @param {string[]} args
 */
function run(program, ...args) {
  execFileSync(program, args, { stdio: "inherit" });
}

/**
 * @param {string} module
 * @param {string} name
 * @param {string} folder
 */
function bindgen(module, name, folder) {
  const tool = ["--manifest-path=bindgen/Cargo.toml", `--target-dir=${scratch}`];
  run("cargo", "run", "--locked", ...tool, "--", module, name, folder);
}

/** The TypeScript for the Rust types' schemas. */
async function types() {
  renameSync(join(scratch, "schemas.js"), join(scratch, "schemas.mjs"));
  const module = await import(pathToFileURL(resolve(scratch, "schemas.mjs")).href);
  module.initSync({ module: readFileSync(join(scratch, "schemas_bg.wasm")) });
  /** @type {Record<string, Schema>} */
  const definitions = JSON.parse(module.schemas(), (_, value) => (value?.properties ? withoutNulls(value) : value));
  // These two are objects with more to them than their JSON.
  definitions.Error = { title: "PurserError", tsType: 'import("../errors.js").PurserError' };
  definitions.Reconciliation = { tsType: 'import("../errors.js").Reconciliation' };
  // Serde writes a struct's tag, and its schema leaves that out.
  const { properties, required, ...partial } = definitions.partially_succeeded ?? {};
  definitions.partially_succeeded = {
    ...partial,
    title: "PartialFailure",
    properties: { outcome: { const: "partially_succeeded" }, ...properties },
    required: ["outcome", ...(Array.isArray(required) ? required : [])],
  };
  const anyOf = Object.keys(definitions).map((name) => ({ $ref: `#/definitions/${name}` }));
  return compile({ definitions, anyOf }, "AnyType", {
    bannerComment: "// Made by build.mjs from the Rust types.",
    additionalProperties: false,
  });
}

/**
 * An object's schema in which an optional key is never null: the Rust types leave such a key out.
 *
 * @param {Schema} object
 * @returns {Schema}
 */
function withoutNulls(object) {
  for (const [key, property] of Object.entries(object.properties ?? {})) {
    if (Array.isArray(object.required) && object.required.includes(key)) continue;
    if (Array.isArray(property.type)) property.type = property.type.filter((type) => type !== "null");
    if (property.anyOf) property.anyOf = property.anyOf.filter(({ type }) => type !== "null");
  }
  return object;
}
