// Which machine the page shows. A tab keeps its own, and a new tab takes the one that was last chosen.

const MACHINE_SLOT = "purser.1 machine";

/** @param {string[]} paired */
export function chooseMachine(paired) {
  const named = new URLSearchParams(location.search).get("machine");
  if (named) history.replaceState(null, "", location.pathname + location.hash);
  let remembered = /** @type {(string | null)[]} */ ([]);
  try {
    remembered = [sessionStorage.getItem(MACHINE_SLOT), localStorage.getItem(MACHINE_SLOT)];
  } catch {
    // The browser's storage is off.
  }
  const id = [named, ...remembered].find((id) => id && paired.includes(id)) ?? paired[0];
  try {
    for (const storage of id ? [sessionStorage, localStorage] : []) storage.setItem(MACHINE_SLOT, id ?? "");
  } catch {
    // The choice lasts until the next reload.
  }
  return id;
}

/** The page loads afresh, so no session or card of one machine is taken for another's. @param {string} id */
export function addressOfMachine(id) {
  return `${location.pathname}?${new URLSearchParams({ machine: id })}`;
}
