// One call of a flow, from its options to its end.
import { platform } from "#platform";

import { tell } from "./callbacks.js";
import { listedDenoms, loadChainDenomMap } from "./denoms.js";
import { invalid, PurserError } from "./errors.js";
import { files } from "./files.js";
import { Call } from "./generated/purser.js";
import { Host, LONGEST_DELAY } from "./host.js";
import { type Journal, JournalTurns } from "./journal.js";
import { stringify } from "./json.js";
import { loadWasm, unlessCrashed } from "./module.js";
import type { DataFolder } from "./platform.js";
import type { DeployAppOptions } from "./types.js";
import { Wallet } from "./wallet.js";

type Flow = "deployApp" | "up" | "resume" | "manageDomain" | "troubleshootDeployment" | "closeLease";

const UPLOADING: Flow[] = ["deployApp", "up", "resume"];
const CALLBACKS = ["onPlan", "onConfirm", "onResolveSku", "onFailure", "onProgress", "onComplete"];

export async function call<T>(flow: Flow, argument: unknown, callbacks: object, options: DeployAppOptions): Promise<T> {
  check(callbacks ?? {}, options);
  const { network, timeout, allowLoopback, acceptRisks, fredCompatibility, waitForReadyTimeoutMs, fund } = options;
  const { signer, walletProvider, signal, fetchFn, dataDir, denomMap, chainDataFile } = options;
  // Copied before the first await, so that a later change to them has no effect.
  const json = stringify(argument, "the first argument");
  const data = { network, timeout, allowLoopback, acceptRisks, fredCompatibility, waitForReadyTimeoutMs, fund };
  const settings = JSON.parse(stringify(data, "an option"));
  const folder = dataDir ? files("`dataDir`", "leave it out: a page has IndexedDB").dataFolder(dataDir) : undefined;
  const stored = chooseJournal(options, folder, maySpend(flow, argument));

  const started = performance.now();
  const opening = Promise.all([
    Wallet.open(signer, walletProvider, UPLOADING.includes(flow)),
    denomMap ?? loadChainDenomMap(chainDataFile),
    loadWasm(),
  ]);
  const limit = isTimeout(timeout) ? timeout : undefined;
  const [wallet, denoms] = await unlessInterrupted(opening, signal, limit, callbacks ?? {});
  if (timeout != null) {
    // JSON has no NaN or Infinity, and the module refuses 0 in the same words as any bad timeout.
    settings.timeout = limit === undefined ? 0 : Math.max(1, Math.ceil(limit - (performance.now() - started)));
  }
  settings.host = {
    hasSigner: wallet !== undefined,
    tenant: wallet?.expected,
    hasJournal: stored !== undefined,
    isDurable: stored?.durable !== false,
    savesManifests: folder !== undefined,
    denoms: listedDenoms(denoms),
  };

  const journal = new JournalTurns(stored);
  const fetch = fetchFn ?? platform.fetch(allowLoopback === true);
  const host = new Host({ callbacks: callbacks ?? {}, fetch, journal, wallet, folder, denoms, signal });
  return unlessCrashed(() => run<T>(flow, json, JSON.stringify(settings), host, signal, journal));
}

/** `undefined` is memory. A crash would then leave no record of a payment, so only the caller may choose that. */
function chooseJournal(
  options: DeployAppOptions,
  folder: DataFolder | undefined,
  spends: boolean,
): Journal | undefined {
  if (options.journal === "memory") return undefined;
  const journal = options.journal ?? folder?.journal ?? platform.defaultJournal();
  if (journal === undefined && spends) {
    const remedy = platform.files ? "pass `dataDir`" : "serve the page over HTTPS, which Web Locks need";
    throw invalid(
      "there is no place here for a journal, so a crash would leave no record of what was paid for",
      `${remedy}, or pass a \`journal\` of your own; \`journal: "memory"\` accepts that risk`,
    );
  }
  return journal;
}

function maySpend(flow: Flow, argument: unknown): boolean {
  if (flow === "manageDomain") return Object(argument).action !== "lookup";
  return flow !== "troubleshootDeployment";
}

async function run<T>(
  flow: Flow,
  argument: string,
  settings: string,
  host: Host,
  signal: AbortSignal | undefined,
  journal: JournalTurns,
): Promise<T> {
  const running = new Call();
  const abort = () => running.abort();
  if (signal?.aborted) abort();
  signal?.addEventListener("abort", abort);
  try {
    return await running.run(flow, argument, settings, host);
  } finally {
    signal?.removeEventListener("abort", abort);
    running.free();
    await journal.end();
  }
}

/** Refuses what plain JavaScript can get wrong, while nothing is at stake. */
function check(callbacks: object, options: DeployAppOptions): void {
  if (typeof options !== "object" || options === null) {
    throw invalid("the options are missing", "pass `{network, signer}` as the last argument, after the callbacks");
  }
  const isFunction = (value: unknown) => typeof value === "function";
  const { fetchFn, signal, dataDir, journal } = options;
  const isJournal = journal === "memory" || [journal?.tryLock, journal?.write, journal?.read].every(isFunction);
  const rules: [name: string, value: unknown, isRight: boolean, shape: string][] = [
    ["callbacks", callbacks, typeof callbacks === "object", "an object"],
    ["fetchFn", fetchFn, isFunction(fetchFn), "a function"],
    ["signal", signal, isFunction(signal?.addEventListener), "an AbortSignal"],
    ["dataDir", dataDir, typeof dataDir === "string", "a folder's path"],
    ["journal", journal, isJournal, 'a Journal or "memory"'],
  ];
  for (const name of CALLBACKS) {
    const callback: unknown = Object(callbacks)[name];
    rules.push([name, callback, isFunction(callback), "a function"]);
  }
  for (const [name, value, isRight, shape] of rules) {
    if (value != null && !isRight) throw invalid(`\`${name}\` must be ${shape}`);
  }
}

function isTimeout(value: number | undefined): value is number {
  return value !== undefined && Number.isInteger(value) && value >= 1 && value <= LONGEST_DELAY;
}

/** The module's download and a wallet's unlocking come before the core can watch the signal and the time. */
function unlessInterrupted<T>(
  work: Promise<T>,
  signal: AbortSignal | undefined,
  timeout: number | undefined,
  callbacks: object,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = (reason: string, what: string, cause?: unknown) => {
      const parts = { code: "OPERATION_CANCELLED", message: `${what}\nNothing was sent.` };
      reject(new PurserError({ ...parts, details: { reason, sent: false } }, cause));
      tidy();
      tell(callbacks, "onProgress", { kind: "cancelled" });
    };
    const abort = () => stop("aborted", "cancelled", signal?.reason);
    const timer = timeout && setTimeout(stop, timeout, "timeout", "the time allowed ran out");
    const tidy = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    };
    void work.then(resolve, reject).finally(tidy);
    signal?.addEventListener("abort", abort);
    if (signal?.aborted) abort();
  });
}
