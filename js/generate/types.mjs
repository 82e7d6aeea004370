// The TypeScript for the Rust types' schemas.
import { compile } from "json-schema-to-typescript";

/** @typedef {import("json-schema-to-typescript").JSONSchema} Schema */

/** @param {Record<string, Schema>} schemas Each type's schema, by its name. */
export function generateTypes(schemas) {
  /** @type {Record<string, Schema>} */
  const definitions = JSON.parse(JSON.stringify(schemas), (_, value) =>
    value?.properties ? withoutNulls(value) : value,
  );
  // These two are objects with more to them than their JSON.
  definitions.Error = { title: "PurserError", tsType: 'import("../errors.js").PurserError' };
  definitions.Reconciliation = { tsType: 'import("../errors.js").Reconciliation' };
  // The Manifest TypeScript packages name a state that no chain has, and their users' code may test for it.
  definitions.LeaseState?.oneOf?.push({ type: "string", const: "LEASE_STATE_INSUFFICIENT_FUNDS" });
  Object.assign(definitions.UnestimatedFee?.properties?.notEstimated ?? {}, { const: true });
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
