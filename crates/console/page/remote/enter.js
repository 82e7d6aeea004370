// Turning the page to one machine of several.

/** @import { Fleet } from "./remote.js" */
import { useDraftsOf } from "../tab.js";
import { cardDigest } from "./bytes.js";
import { chooseMachine } from "./choice.js";
import { offerDevices } from "./devices.js";
import { MachinesView } from "./machines.js";

/** @type {MachinesView | undefined} */
let view;

/** For a fleet to call when one of its machines has changed. */
export const showMachines = () => view?.show();

/** @param {import("../wire.js").QuestionRequest} request */
export const nameCard = async (request) => ({ card_digest: await cardDigest(request) });

/**
 * Gives the way to the machine that the page shows, unless the fleet has none.
 * @param {Fleet} fleet
 */
export function enter(fleet) {
  const id = chooseMachine(fleet.machines().map((machine) => machine.id));
  if (!id) return undefined;
  useDraftsOf(id);
  view = new MachinesView(fleet, id);
  offerDevices(() => fleet.machines().find((machine) => machine.id === id));
  return fleet.transportTo(id);
}
