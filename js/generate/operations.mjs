// A typed function for each operation, made from its declaration and its schemas.
import { compile } from "json-schema-to-typescript";

/** @typedef {import("json-schema-to-typescript").JSONSchema} Schema */

/**
 * @typedef {object} Operation
 * @property {string} name What the module calls it.
 * @property {string} functionName
 * @property {string} description
 * @property {boolean} changes
 * @property {Schema} arguments With their keys in camelCase, and without those that name files.
 * @property {Schema} result
 */

const HEAD = `// Made by build.mjs from the operations' declarations.
import { call, pick } from "../call.js";
import type { AppSpec } from "../spec.js";
import type { OperationCallbacks, OperationOptions, ResumeCallbacks, UpCallbacks } from "../types.js";
import type * as Rust from "./types.js";
`;

/** A spec is the first argument, and has an image and a port of its own. */
const SPEC_KEYS = ["spec", "image", "port"];

/** @param {Operation[]} operations */
export async function generateOperations(operations) {
  return [HEAD, ...(await Promise.all(operations.map(generateOperation)))].join("\n");
}

/**
 * The schema of each result, under the name by which the functions refer to it.
 *
 * @param {Operation[]} operations
 * @returns {Record<string, Schema>}
 */
export function resultSchemas(operations) {
  return Object.fromEntries(operations.map((one) => [`${typeName(one)}Output`, { anyOf: [one.result] }]));
}

/** @param {Operation} operation */
async function generateOperation(operation) {
  const { name, functionName, description, changes } = operation;
  const type = typeName(operation);
  const { declarations, parameters, argument } = await signatureOf(operation);
  const startsApp = "waitTime" in propertiesOf(operation);
  return `${declarations}
export type ${type}Result = Rust.${type}Output;

/** ${description} */
export function ${functionName}(${parameters}): Promise<${type}Result> {
  return call(${JSON.stringify({ name, changes, startsApp })}, ${argument}, callbacks, options);
}
`;
}

/**
 * The types that a function declares, its parameters, and the expression for the operation's arguments.
 * Where the first parameter is a spec, or there is none, the other arguments are options.
 *
 * @param {Operation} operation
 */
async function signatureOf(operation) {
  const type = typeName(operation);
  // Beside an app's name, a spec is one more argument.
  const takesSpec = "spec" in propertiesOf(operation) && !("app" in propertiesOf(operation));
  const keys = Object.keys(propertiesOf(operation)).filter((key) => !(takesSpec && SPEC_KEYS.includes(key)));
  if (!takesSpec && operation.name !== "resume") {
    return {
      declarations: await argumentsType(`${type}Args`, operation, keys),
      parameters: `args: ${type}Args, callbacks: OperationCallbacks, options: OperationOptions`,
      argument: "args",
    };
  }
  const declarations = `${await argumentsType(`${type}OwnOptions`, operation, keys)}
export type ${type}Options = OperationOptions & ${type}OwnOptions;
`;
  const picked = `pick(options, ${JSON.stringify(keys)})`;
  if (!takesSpec) {
    return { declarations, parameters: `callbacks: ResumeCallbacks, options: ${type}Options`, argument: picked };
  }
  const parameters = `spec: AppSpec, callbacks: UpCallbacks, options: ${type}Options`;
  return { declarations, parameters, argument: `{ spec, ...${picked} }` };
}

/**
 * @param {string} name
 * @param {Operation} operation
 * @param {string[]} keys
 */
async function argumentsType(name, operation, keys) {
  if (keys.length === 0) return `export type ${name} = Record<string, never>;\n`;
  const required = Array.isArray(operation.arguments.required) ? [...operation.arguments.required] : [];
  const properties = Object.fromEntries(Object.entries(propertiesOf(operation)).filter(([key]) => keys.includes(key)));
  if (properties.app) {
    // Other hosts take it from their working folder, which a program does not have.
    properties.app = { ...properties.app, description: "The app's name, or its lease's id" };
    required.push("app");
  }
  if (properties.spec) properties.spec = { description: properties.spec.description ?? "", tsType: "AppSpec" };
  for (const [key, { description = "", ...schema }] of Object.entries(properties)) {
    const absent = required.includes(key) ? [] : [{ tsType: "undefined" }];
    properties[key] = { description, anyOf: [schema, ...absent] };
  }
  return compile({ type: "object", properties, required }, name, { bannerComment: "", additionalProperties: false });
}

/** @param {Operation} operation */
function propertiesOf(operation) {
  return operation.arguments.properties ?? {};
}

/** @param {Operation} operation */
function typeName({ functionName }) {
  return functionName.charAt(0).toUpperCase() + functionName.slice(1);
}
