// The machines of an exported console, which holds its own keys in the browser's database.

/** @import { Fleet, Link, Pairing, Welcome } from "./remote.js" */
import { sha256 } from "./bytes.js";
import { Channel } from "./channel.js";
import { Machine } from "./machine.js";
import { importSharedKey, makeKeyPair } from "./noise.js";

const STORE = "pairings";
/** A machine that has only just printed its link may not be on the relay yet. */
const PAIRING_PATIENCE_MS = 15_000;

/**
 * @param {() => void} changed
 * @returns {Promise<Fleet>}
 */
export async function openOwnFleet(changed) {
  const opening = indexedDB.open("purser", 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore(STORE, { keyPath: "machine" });
  const database = await resultOf(opening);
  /** @param {(store: IDBObjectStore) => void} edit */
  const write = (edit) =>
    new Promise((resolve, reject) => {
      const transaction = database.transaction(STORE, "readwrite", { durability: "strict" });
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
      edit(transaction.objectStore(STORE));
    });

  /** Another tab may have forgotten the machine or paired anew, and that must stand. @param {Pairing} pairing */
  const remember = (pairing) =>
    write(async (store) => {
      const stored = await resultOf(store.get(pairing.machine));
      if (stored?.pairedAt === pairing.pairedAt) store.put(pairing);
    });

  /** @type {Pairing[]} */
  const stored = await resultOf(database.transaction(STORE).objectStore(STORE).getAll());
  let machines = stored.sort((one, other) => other.pairedAt - one.pairedAt).map((pairing) => new Machine(pairing));
  for (const machine of machines) {
    machine.addEventListener("change", () => {
      if (machine.presence.online) remember(machine.pairing).catch(() => {});
      changed();
    });
  }
  /** @param {string} id */
  const find = (id) => machines.find((machine) => machine.presence.id === id);

  return {
    machines: () => machines.map((machine) => machine.presence),
    transportTo: (id) => find(id)?.transport ?? (() => Promise.reject(new TypeError("there is no such machine"))),
    async forget(id) {
      await write((store) => store.delete(id));
      find(id)?.drop();
      machines = machines.filter((machine) => machine.presence.id !== id);
    },
    async pair(link, name) {
      // The relay knows a machine's id, and could put it in a link of its own.
      const earlier = await resultOf(database.transaction(STORE).objectStore(STORE).get(link.machine));
      if (earlier && `${earlier.machineKey}` !== `${link.machineKey}`) {
        throw new Error("This link is not genuine: it names a machine that is already paired, with another key.");
      }
      const pairing = await makePairing(link, name);
      await write((store) => store.put(pairing));
      // Otherwise the browser may clear the keys when it is short of room.
      navigator.storage?.persist?.();
      return pairing.machine;
    },
  };
}

/**
 * @param {Link} link
 * @param {string} name
 * @returns {Promise<Pairing>}
 */
async function makePairing({ secret, ...place }, name) {
  const own = await makeKeyPair().catch(() => {
    throw new Error("This browser cannot make the key that is needed (X25519). Update it.");
  });
  const keys = { ...place, own, shared: await importSharedKey(secret) };
  const link = (await sha256(secret)).slice(0, 8);
  const deadline = Date.now() + PAIRING_PATIENCE_MS;
  for (;;) {
    // If the welcome is lost, the machine knows this key at the next attempt.
    /** @type {Welcome[]} */
    const welcomes = [];
    /** @type {Channel} */
    const channel = new Channel(
      keys,
      { link, name },
      {
        welcomed(welcome) {
          welcomes.push(welcome);
          channel.close({ code: "PAIRED", message: "" });
        },
      },
    );
    const { problem, isRefusal } = await channel.ended;
    if (welcomes[0]) return { ...keys, pairedAt: Date.now(), welcome: welcomes[0] };
    if (isRefusal || Date.now() > deadline) throw new Error(`Not paired: ${problem.message}.`);
    await new Promise((resume) => setTimeout(resume, 1000));
  }
}

/**
 * @template Result
 * @param {IDBRequest<Result>} request
 * @returns {Promise<Result>}
 */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
