// How one call in the module reaches the world. `wasm/src/host.rs` is the other side.
import { invoke, tell } from "./callbacks.js";
import type { DenomMap } from "./denoms.js";
import { describe, type ErrorParts, PurserError } from "./errors.js";
import { exchange, fault, faultOf, type RequestHead } from "./http.js";
import type { JournalTurns, Unlock } from "./journal.js";
import { stringify } from "./json.js";
import type { DataFolder, Platform } from "./platform.js";
import type { Wallet } from "./wallet.js";

export interface Parts {
  callbacks: object;
  fetch: typeof fetch;
  journal: JournalTurns;
  wallet: Wallet | undefined;
  folder: DataFolder | undefined;
  denoms: DenomMap | undefined;
  signal: AbortSignal | undefined;
  programs: Pick<Platform, "restic" | "deriveImage">;
}

/** Work that the module cancels when it stops waiting. `done` always settles, so that its listeners are freed. */
interface Task<T> {
  done: Promise<T>;
  cancel(): void;
}

function abortable<T>(work: (signal: AbortSignal) => Promise<T>): Task<T> {
  const controller = new AbortController();
  return { done: work(controller.signal), cancel: () => controller.abort() };
}

/** The longest delay that `setTimeout` takes. */
export const LONGEST_DELAY = 2 ** 31 - 1;

export class Host {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  elapsed(): number {
    return performance.now();
  }

  random(): bigint {
    return new DataView(crypto.getRandomValues(new Uint8Array(8)).buffer).getBigUint64(0);
  }

  sleep(milliseconds: number): Task<void> {
    let cancel = () => {};
    const done = new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, Math.min(milliseconds, LONGEST_DELAY));
      cancel = () => resolve(clearTimeout(timer));
    });
    return { done, cancel };
  }

  send(json: string, body: Uint8Array<ArrayBuffer>): Task<unknown> {
    const head: RequestHead = JSON.parse(json);
    const [deadline, controller] = [this.sleep(head.timeout), new AbortController()];
    // A race, because a `fetchFn` may ignore its signal.
    const late = deadline.done.then(() => {
      throw fault("ETIMEDOUT", `no complete reply within ${head.timeout / 1000} s`);
    });
    const done = Promise.race([exchange(this.#parts.fetch, head, body, controller.signal), late]);
    return {
      done: done.catch((thrown: unknown) => Promise.reject({ fault: faultOf(thrown), thrown })),
      cancel() {
        deadline.cancel();
        controller.abort();
      },
    };
  }

  restic(json: string): Task<unknown> {
    return abortable(async (signal) => this.#parts.programs.restic?.(JSON.parse(json), signal));
  }

  deriveImage(json: string): Task<unknown> {
    return abortable(async (signal) => this.#parts.programs.deriveImage?.(JSON.parse(json), signal));
  }

  async account(): Promise<unknown> {
    return this.#parts.wallet?.account();
  }

  async signDirect(
    bodyBytes: Uint8Array,
    authInfoBytes: Uint8Array,
    chainId: string,
    accountNumber: bigint,
  ): Promise<unknown> {
    return this.#parts.wallet?.signDirect({ bodyBytes, authInfoBytes, chainId, accountNumber });
  }

  async signArbitrary(data: string): Promise<unknown> {
    return this.#parts.wallet?.signArbitrary(data);
  }

  tryLock(chainId: string, signer: string, name: string): Promise<Unlock | null> {
    return this.#parts.journal.tryLock({ chainId, signer }, name);
  }

  unlock(lock: Unlock): void {
    this.#parts.journal.unlock(lock);
  }

  write(chainId: string, signer: string, entry: string): Promise<void> {
    return this.#parts.journal.next((journal) => journal.write({ chainId, signer }, JSON.parse(entry)));
  }

  async read(chainId: string, signer: string, selection: "open" | "all"): Promise<string> {
    return JSON.stringify(await this.#parts.journal.next((journal) => journal.read({ chainId, signer }, selection)));
  }

  async saveManifest(leaseUuid: string, text: string): Promise<unknown> {
    return this.#parts.folder?.saveManifest(leaseUuid, text);
  }

  async loadManifest(leaseUuid: string): Promise<unknown> {
    return this.#parts.folder?.loadManifest(leaseUuid);
  }

  has(callback: string): boolean {
    return Reflect.get(this.#parts.callbacks, callback) != null;
  }

  async ask(callback: string, args: unknown[]): Promise<string> {
    return stringify(await invoke(this.#parts.callbacks, callback, args), `the answer of \`${callback}\``);
  }

  tell(callback: string, argument: unknown): void {
    tell(this.#parts.callbacks, callback, argument);
  }

  symbol(denom: string): string | undefined {
    try {
      const symbol: unknown = this.#parts.denoms?.lookup(denom)?.symbol;
      return typeof symbol === "string" ? symbol : undefined;
    } catch (error) {
      console.warn("purser: the `denomMap` failed, so a token may go without its name", error);
      return undefined;
    }
  }

  error(parts: Required<ErrorParts>, cause: unknown, reconciled: PurserError | undefined): PurserError {
    if (reconciled) this.reconcile(parts.details, reconciled);
    return new PurserError(parts, cause ?? (parts.details.reason === "aborted" ? this.#parts.signal?.reason : cause));
  }

  reconcile(holder: { reconciliation?: object }, error: PurserError): void {
    if (holder.reconciliation) Object.freeze(Object.defineProperty(holder.reconciliation, "error", { value: error }));
  }

  describe(thrown: unknown): string {
    try {
      return describe(thrown);
    } catch {
      // An exception here would unwind through the module.
      return "its reason cannot be read";
    }
  }
}
