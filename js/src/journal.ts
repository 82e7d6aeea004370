/** One signer on one chain. Locks and entries of different scopes never meet. */
export interface JournalScope {
  readonly chainId: string;
  readonly signer: string;
}

export interface JournalEntry {
  /** Unique within its scope. */
  readonly id: string;
  /** Whether something is still to be done about it. */
  readonly open: boolean;
  /** Versioned JSON. While open it may hold a manifest, with its secrets, so keep it private. */
  readonly document: string;
}

export type Unlock = () => void | Promise<void>;

/** Durable records and locks. The core owns what the records say; a journal only keeps them. */
export interface Journal {
  /**
   * Takes a lock, or answers `null` at once if anyone holds it, this process included.
   * A lock holds for all who share the journal, and dies with its holder.
   */
  tryLock(scope: JournalScope, name: string): Promise<Unlock | null>;
  /** Adds an entry, or replaces the one with its id. It must be durable before this resolves. */
  write(scope: JournalScope, entry: JournalEntry): Promise<void>;
  /** The selected entries, in the order in which they were first written. */
  read(scope: JournalScope, selection: "open" | "all"): Promise<JournalEntry[]>;
  /** `false` if entries do not outlive the process, which plans then say. */
  readonly durable?: boolean;
}

/** A failure that trying again will not mend. The module reads the code, to give the right advice. */
export function journalFault(code: "EDAMAGED" | "ENEWER", message: string): Error {
  return Object.assign(new Error(message), { code });
}

/** One call's use of a journal. Steps run in order, so that a lock outlasts every write that was begun under it. */
export class JournalTurns {
  readonly #journal: Journal | undefined;
  readonly #held = new Set<Unlock>();
  #last: Promise<unknown> = Promise.resolve();

  constructor(journal: Journal | undefined) {
    this.#journal = journal;
  }

  next<T>(step: (journal: Journal) => T | Promise<T>): Promise<T> {
    const done = this.#last.then(() => {
      if (!this.#journal) throw new Error("there is no journal");
      return step(this.#journal);
    });
    this.#last = done.catch(() => undefined);
    return done;
  }

  tryLock(scope: JournalScope, name: string): Promise<Unlock | null> {
    return this.next(async (journal) => {
      const release = await journal.tryLock(scope, name);
      if (release === null) return null;
      if (typeof release !== "function") throw new Error("`tryLock` must answer with a function or `null`");
      // A journal may hand out one function for several locks.
      const lock = () => release();
      this.#held.add(lock);
      return lock;
    });
  }

  unlock(lock: Unlock): void {
    if (!this.#held.delete(lock)) return;
    this.next(lock).catch((error: unknown) => console.warn("purser: a lock could not be released", error));
  }

  /** Resolves once no lock is held, not even one whose taker had stopped waiting. */
  async end(): Promise<void> {
    await this.#last;
    for (const lock of this.#held) this.unlock(lock);
    await this.#last;
  }
}
