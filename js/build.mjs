// Builds the package into dist/. With --debug the module is quick to build and several times larger.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { generateOperations, resultSchemas } from "./generate/operations.mjs";
import { generateTypes } from "./generate/types.mjs";

/** @typedef {import("./generate/operations.mjs").Operation} Operation */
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
const { definitions, operations } = await readSchemas();
writeFileSync("src/generated/types.ts", await generateTypes({ ...definitions, ...resultSchemas(operations) }));
writeFileSync("src/generated/operations.ts", await generateOperations(operations));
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

/**
 * What `wasm/examples/schemas.rs` says of the types and the operations.
 *
 * @returns {Promise<{definitions: Record<string, Schema>, operations: Operation[]}>}
 */
async function readSchemas() {
  renameSync(join(scratch, "schemas.js"), join(scratch, "schemas.mjs"));
  const module = await import(pathToFileURL(resolve(scratch, "schemas.mjs")).href);
  module.initSync({ module: readFileSync(join(scratch, "schemas_bg.wasm")) });
  return JSON.parse(module.schemas());
}
