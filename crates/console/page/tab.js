// What outlasts a reload: the session, in the address, and secrets and drafts, in this tab's storage.

/** @typedef {"key" | "token" | `draft ${string}` | `answers ${string}` | `dismissed ${string}`} Slot */

const PREFIX = "purser.1 ";
/** Holds everything too, for a browser whose storage is off or full. @type {Map<string, string>} */
const memory = new Map();
/** The one that the page shows, if it reaches several. */
let machine = "";

/**
 * A draft has a folder and a mode, so it stays with the machine that it was written for.
 * @param {string} id
 */
export function useDraftsOf(id) {
  machine = id;
  dispatchEvent(new Event("machinechange"));
}

/** @type {(slot: Slot) => string} */
const storedName = (slot) => PREFIX + slot + (machine && slot.startsWith("draft ") ? ` on ${machine}` : "");

/** @param {Slot} slot */
export function recall(slot) {
  try {
    return memory.get(storedName(slot)) ?? sessionStorage.getItem(storedName(slot)) ?? "";
  } catch {
    return "";
  }
}

/**
 * @param {Slot} slot
 * @param {string} value Empty, to forget it.
 */
export function keep(slot, value) {
  memory.set(storedName(slot), value);
  try {
    sessionStorage.removeItem(storedName(slot));
    if (value) sessionStorage.setItem(storedName(slot), value);
  } catch {
    // It lasts until the next reload.
  }
  if (slot === "key") dispatchEvent(new Event("keychange"));
}

/** @param {string | null} session */
export function addressOf(session) {
  return session ? `#${new URLSearchParams({ session })}` : "#";
}

/**
 * Moves the approval key out of the address, and gives the session that the address then names.
 * @param {string | null} current The session to stay in, if the address brings only a key.
 */
export function readAddress(current) {
  const key = keyIn(location.hash);
  const session = new URLSearchParams(location.hash.slice(1)).get("session") || null;
  if (key === null) return session;
  keep("key", key);
  history.replaceState(null, "", (session ?? current) ? addressOf(session ?? current) : location.pathname);
  return session ?? current;
}

/** @param {string} link */
export function keyIn(link) {
  return link.includes("#") ? new URLSearchParams(link.slice(link.indexOf("#") + 1)).get("key") : null;
}
