// Refuses what plain JavaScript can get wrong, while nothing is at stake. The module checks the options that are data.
import { platform } from "#platform";

import { invalid, PurserError } from "./errors.js";
import { LONGEST_DELAY } from "./host.js";
import { refuseMisplacedLimits } from "./limits.js";
import type { FlowOptions } from "./types.js";

const CALLBACKS = ["onPlan", "onConfirm", "onResolveSku", "onSecret", "onFailure", "onProgress", "onComplete"];

export function check(callbacks: object, options: FlowOptions): void {
  if (typeof options !== "object" || options === null) {
    throw invalid("the options are missing", "pass `{network, signer}` as the last argument, after the callbacks");
  }
  const isFunction = (value: unknown) => typeof value === "function";
  const { clientManager, fetchFn, signal, dataDir, journal, imageCheck } = options;
  const isJournal = journal === "memory" || [journal?.tryLock, journal?.write, journal?.read].every(isFunction);
  const rules: [name: string, value: unknown, isRight: boolean, shape: string][] = [
    ["callbacks", callbacks, typeof callbacks === "object", "an object"],
    ["clientManager", clientManager, isFunction(clientManager?.getConfig), "a CosmosClientManager"],
    ["fetchFn", fetchFn, isFunction(fetchFn), "a function"],
    ["signal", signal, isFunction(signal?.addEventListener), "an AbortSignal"],
    ["dataDir", dataDir, typeof dataDir === "string", "a folder's path"],
    ["journal", journal, isJournal, 'a Journal or "memory"'],
    ["imageCheck", imageCheck, typeof imageCheck === "boolean", "true or false"],
  ];
  for (const name of CALLBACKS) {
    const callback: unknown = Object(callbacks)[name];
    rules.push([name, callback, isFunction(callback), "a function"]);
  }
  for (const [name, value, isRight, shape] of rules) {
    if (value != null && !isRight) throw invalid(`\`${name}\` must be ${shape}`);
  }
  if (imageCheck && !platform.reachesRegistries) {
    throw invalid("the image check needs Node.js, since registries refuse a page's requests", "leave out `imageCheck`");
  }
  if (Object(options).registry != null && !platform.deriveImage) {
    throw invalid("`registry` needs Node.js, since a page cannot build an image", "leave it out");
  }
  checkTimeout(options.timeout);
  refuseMisplacedLimits(callbacks, options);
}

function checkTimeout(timeout: number | undefined): void {
  if (timeout == null || (Number.isInteger(timeout) && timeout >= 1 && timeout <= LONGEST_DELAY)) return;
  throw new PurserError({
    code: "INVALID_CONFIG",
    message: `a timeout is from 1 to ${LONGEST_DELAY} ms`,
    details: { field: "timeout", min: 1, max: LONGEST_DELAY },
  });
}
