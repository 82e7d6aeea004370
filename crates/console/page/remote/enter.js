// Turning the page to one machine of several.

/** @import { Fleet } from "./remote.js" */
import { useDraftsOf } from "../tab.js";
import { cardDigest } from "./bytes.js";
import { chooseMachine } from "./choice.js";

/** @type {import("./machines.js").MachinesView | undefined} */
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
  addControls(fleet, id);
  return fleet.transportTo(id);
}

/** @type {(fleet: Fleet, id: string) => Promise<void>} */
async function addControls(fleet, id) {
  // That has run to its end once the first screen is up, which these should not delay.
  await import("../main.js");
  const [{ MachinesView }, { offerDevices }] = await Promise.all([import("./machines.js"), import("./devices.js")]);
  view = new MachinesView(fleet, id);
  offerDevices(() => fleet.machines().find((machine) => machine.id === id));
}
