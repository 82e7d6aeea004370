// The journal of a page: IndexedDB for entries and Web Locks for locks, both shared by an origin's tabs and workers.
import { type Journal, type JournalEntry, journalFault } from "../journal.js";

const DATABASE = "purser";
const VERSION = 1;
const ENTRIES = "entries";

/** The store's own keys count up, and every index yields equal keys in that order. */
interface Row {
  chainId: string;
  signer: string;
  id: string;
  /** A boolean cannot be indexed. */
  open: 0 | 1;
  document: string;
}

export const browserJournal: Journal = {
  tryLock({ chainId, signer }, name) {
    return new Promise((resolve, reject) => {
      const key = JSON.stringify([DATABASE, chainId, signer, name]);
      const held: Promise<unknown> = navigator.locks.request(key, { ifAvailable: true }, (lock) => {
        if (!lock) return resolve(null);
        return new Promise<void>((release) => {
          resolve(async () => {
            release();
            await held;
          });
        });
      });
      held.catch(reject);
    });
  },

  async write({ chainId, signer }, { id, open, document }) {
    await transact("readwrite", (store) => {
      const row: Row = { chainId, signer, id, open: open ? 1 : 0, document };
      const position = store.index("id").getKey([chainId, signer, id]);
      position.onsuccess = () => store.put(row, position.result);
      return position;
    });
  },

  async read({ chainId, signer }, selection) {
    const key = selection === "open" ? [chainId, signer, 1] : [chainId, signer];
    const rows = await transact<Row[]>("readonly", (store) => store.index(selection).getAll(key));
    return rows.map(({ id, open, document }): JournalEntry => ({ id, open: open === 1, document }));
  },
};

/** Resolves once the transaction is on disk. No connection is kept, so none can hold up a later release's upgrade. */
async function transact<T>(mode: IDBTransactionMode, work: (store: IDBObjectStore) => IDBRequest<T>): Promise<T> {
  const database = await connect();
  try {
    return await new Promise((resolve, reject) => {
      const transaction = database.transaction(ENTRIES, mode, { durability: "strict" });
      const request = work(transaction.objectStore(ENTRIES));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
    });
  } finally {
    database.close();
  }
}

function connect(): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open(DATABASE, VERSION);
    request.onupgradeneeded = () => {
      const store = request.result.createObjectStore(ENTRIES, { autoIncrement: true });
      store.createIndex("id", ["chainId", "signer", "id"], { unique: true });
      store.createIndex("open", ["chainId", "signer", "open"]);
      store.createIndex("all", ["chainId", "signer"]);
    };
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => {
      const newer = `a newer purser wrote the IndexedDB database \`${DATABASE}\`; upgrade purser, or reload the page`;
      reject(request.error?.name === "VersionError" ? journalFault("ENEWER", newer) : request.error);
    };
  });
}
