// The option `limits`. Whatever is unclear there is an error, never the absence of a limit.
import { invalid } from "./errors.js";
import type { FlowOptions } from "./types.js";

/** An amount such as `"5 PWR"`, or one for each token. A token that is not named is not allowed, so `[]` allows none. */
type Limit = string | readonly string[];

/** The most that a wallet may spend through one journal. A day is the last 24 hours. */
export interface Limits {
  /** What a new lease may cost for a day of running. */
  app_cost_per_day?: Limit;
  /** How much credit may be bought in a day. */
  credit_per_day?: Limit;
  /** How much may go on fees in a day. */
  fees_per_day?: Limit;
}

/** JSON drops what is inherited or `undefined`. Those become `null`, which the module refuses. */
export function limitsAsData(limits: unknown): unknown {
  if (limits === undefined) return undefined;
  if (!isPlainObject(limits)) return null;
  const asData = (limit: unknown) => (typeof limit === "string" || Array.isArray(limit) ? limit : null);
  return Object.fromEntries(Object.entries(limits).map(([name, limit]) => [name, asData(limit)]));
}

/** Refuses a key anywhere else that was surely meant as a limit. */
export function refuseMisplacedLimits(callbacks: object, options: FlowOptions): void {
  const beside = Object.keys(options).filter((key) => key !== "limits");
  const keys = [...beside, ...Object.keys(callbacks), ...Object.keys(Object(options.network))];
  const misplaced = keys.find((key) => /^limits?$|per[_-]?day$/i.test(key));
  if (misplaced !== undefined) {
    throw invalid(`\`${misplaced}\` is outside the option \`limits\``, "put `limits: {...}` in the last argument");
  }
}

/** One from another realm counts too, although its prototype is not this realm's. */
function isPlainObject(value: unknown): value is object {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
