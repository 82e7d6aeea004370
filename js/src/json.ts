import { invalid } from "./errors.js";

/** JSON for the module. It refuses what `JSON.stringify` would silently empty. */
export function stringify(value: unknown, what: string): string {
  const refuseCollections = (_: string, part: unknown) => {
    if (part instanceof Map || part instanceof Set) throw new TypeError("it holds a Map or a Set");
    return part;
  };
  try {
    return JSON.stringify(value, refuseCollections) ?? "null";
  } catch (cause) {
    throw invalid(`${what} is not plain data`, "use only objects, arrays, strings, numbers and booleans", cause);
  }
}
