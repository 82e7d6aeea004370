// One call of a function, from its options to its end.
import { platform } from "#platform";

import { tell } from "./callbacks.js";
import { check } from "./check.js";
import { listedDenoms, loadChainDenomMap } from "./denoms.js";
import { invalid, PurserError } from "./errors.js";
import { files } from "./files.js";
import { Call } from "./generated/purser.js";
import { Host } from "./host.js";
import { type Journal, JournalTurns } from "./journal.js";
import { stringify } from "./json.js";
import { limitsAsData } from "./limits.js";
import { loadWasm, unlessCrashed } from "./module.js";
import type { DataFolder } from "./platform.js";
import type { FlowOptions } from "./types.js";
import { Wallet } from "./wallet.js";

/** What a function runs in the module, and what that needs. */
export interface Work {
  name: string;
  /** Whether it may change anything, and so needs a journal. */
  changes: boolean;
  /** Whether it has a provider start an app, and so needs a signer that can make the provider's tokens. */
  startsApp: boolean;
}

/** The options that the module reads as they are. */
const DATA_OPTIONS = [
  "accountKey",
  "allowLoopback",
  "acceptRisks",
  "fredCompatibility",
  "waitForReadyTimeoutMs",
  "sizesWithDisk",
  "fund",
  "registry",
];

/** The values that the options have under these keys. */
export function pick(options: object, keys: string[]): Record<string, unknown> {
  return Object.fromEntries(keys.map((key) => [key, Object(options)[key]]));
}

export async function call<T>(work: Work, argument: unknown, callbacks: object, options: FlowOptions): Promise<T> {
  check(callbacks ?? {}, options);
  const { signer, clientManager, signal, timeout, fetchFn, allowLoopback, dataDir, denomMap, chainDataFile } = options;
  const network = options.network ?? clientManager?.getConfig();
  // Upstream's domain and close flows take no wallet but the manager's, for which it has no accessor.
  const walletProvider = options.walletProvider ?? (signer ? undefined : Object(clientManager).walletProvider);
  // Copied before the first await, so that a later change to them has no effect.
  const json = stringify(argument, "the first argument");
  const data = { ...pick(options, DATA_OPTIONS), network, limits: limitsAsData(options.limits) };
  const settings = JSON.parse(stringify(data, "an option"));
  const checksImages = options.imageCheck ?? platform.reachesRegistries;
  const folder = dataDir ? files("`dataDir`", "leave it out: a page has IndexedDB").dataFolder(dataDir) : undefined;
  const stored = chooseJournal(options, folder, work.changes);

  const started = performance.now();
  const opening = Promise.all([
    Wallet.open(signer, walletProvider, work.startsApp),
    denomMap ?? loadChainDenomMap(chainDataFile),
    loadWasm(),
  ]);
  const [wallet, denoms] = await unlessInterrupted(opening, signal, timeout, callbacks ?? {});
  if (timeout != null) settings.timeout = Math.max(1, Math.ceil(timeout - (performance.now() - started)));
  settings.host = {
    hasSigner: wallet !== undefined,
    tenant: wallet?.expected,
    hasJournal: stored !== undefined,
    isDurable: stored?.durable !== false,
    savesManifests: folder !== undefined,
    checksImages,
    runsRestic: platform.restic !== undefined,
    denoms: listedDenoms(denoms),
  };

  const journal = new JournalTurns(stored);
  const fetch = fetchFn ?? platform.fetch(allowLoopback === true);
  const programs = platform;
  const host = new Host({ callbacks: callbacks ?? {}, fetch, journal, wallet, folder, denoms, signal, programs });
  return unlessCrashed(() => run<T>(work.name, json, JSON.stringify(settings), host, signal, journal));
}

/** `undefined` is memory. A crash would then leave no record of a payment, so only the caller may choose that. */
function chooseJournal(options: FlowOptions, folder: DataFolder | undefined, changes: boolean): Journal | undefined {
  if (options.journal === "memory") return undefined;
  const journal = options.journal ?? folder?.journal ?? platform.defaultJournal();
  if (journal === undefined && changes) {
    const remedy = platform.files ? "pass `dataDir`" : "serve the page over HTTPS, which Web Locks need";
    throw invalid(
      "there is no place here for a journal, so a crash would leave no record of what was paid for",
      `${remedy}, or pass a \`journal\` of your own; \`journal: "memory"\` accepts that risk`,
    );
  }
  return journal;
}

async function run<T>(
  name: string,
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
    return await running.run(name, argument, settings, host);
  } finally {
    signal?.removeEventListener("abort", abort);
    running.free();
    await journal.end();
  }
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
