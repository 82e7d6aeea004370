// The machines of `purser connect`, which holds the keys and serves this page.

/** @import { Fleet, Presence } from "./remote.js" */
import * as api from "../api.js";
import { addToKey } from "../cards/proof.js";
import { enter, nameCard, showMachines } from "./enter.js";

const POLL_MS = 1000;
const STOPPED = { code: "CONNECT_STOPPED", message: "purser connect does not answer on this computer" };

/** @param {Presence[]} machines As `GET /machines` first gave them. */
export function enterConnect(machines) {
  addToKey(nameCard);
  return enter(connectFleet(machines));
}

/**
 * @param {Presence[]} machines
 * @returns {Fleet}
 */
function connectFleet(machines) {
  async function poll() {
    try {
      machines = (await api.read("/machines")).machines;
    } catch {
      machines = machines.map((machine) => ({ ...machine, online: false, problem: STOPPED }));
    }
    showMachines();
    setTimeout(poll, POLL_MS);
  }
  setTimeout(poll, POLL_MS);
  return {
    machines: () => machines,
    transportTo: (id) => (path, request) => fetch(path.startsWith("/machines") ? path : `/machines/${id}${path}`, request),
    async forget(id) {
      await api.send("DELETE", `/machines/${id}`);
      machines = machines.filter((machine) => machine.id !== id);
    },
  };
}
