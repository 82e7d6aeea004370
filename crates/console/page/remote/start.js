// Remote access. This runs before main.js, finds out what serves the page, and points its requests at a machine.

/** @import { Transport } from "../api.js" */
/** @import { Fleet } from "./remote.js" */
import * as api from "../api.js";
import { addToKey, useProof } from "../cards/proof.js";
import { cardDigest } from "./bytes.js";
import { chooseMachine } from "./choice.js";
import { connectFleet } from "./connect-fleet.js";
import { offerDevices } from "./devices.js";
import { MachinesView } from "./machines.js";
import { openOwnFleet } from "./own-fleet.js";
import { askToPair, sayUnusable } from "./pair.js";

const PROBE_MS = 1000;

/** @type {MachinesView | undefined} */
let view;
const changed = () => view?.show();
/** @param {import("../wire.js").QuestionRequest} request */
const nameCard = async (request) => ({ card_digest: await cardDigest(request) });

if (document.querySelector("meta[name=purser-console]")) startExported();
else startServed();

function startExported() {
  // A static host may not forbid framing, and a page around this one could steer a tap onto Approve.
  if (window.top !== window) return void (document.body.hidden = true);
  document.body.classList.add("holds-keys");
  const link = takeLink();
  useProof(nameCard);
  const opening = isSecureContext ? openOwnFleet(changed) : Promise.reject(new Error("it is not loaded over https"));
  /** @type {Promise<Transport>} */
  const ready = new Promise((resolve) => {
    opening.then((fleet) => {
      const transport = enter(fleet);
      if (transport) resolve(transport);
      if (link || !transport) askToPair(fleet, link);
      addEventListener("hashchange", () => location.hash.startsWith("#pair=") && askToPair(fleet, takeLink()));
    }, sayUnusable);
  });
  api.useTransport(async (path, request) => (await ready)(path, request));
}

/** Until `purser connect` has said which machines it has, a request could go to the wrong one, so each one waits. */
function startServed() {
  /** @type {Transport | undefined} */
  let chosen;
  let probing = probe();
  api.useTransport(async (path, request) => {
    if (path === "/machines") return fetch(path, request);
    if (!chosen) await (probing = probing.catch(probe));
    return (chosen ?? fetch)(path, request);
  });
  probing.catch(() => {});

  async function probe() {
    try {
      const fleet = connectFleet((await api.read("/machines")).machines, changed);
      addToKey(nameCard);
      chosen = enter(fleet);
    } catch (error) {
      if (!(error instanceof api.Refusal && error.status === 404)) throw error;
      api.useTransport((chosen = (path, request) => fetch(path, request)));
      findOwnDevices();
    }
  }
}

/** A service has the route only if it was started with a relay. */
function findOwnDevices() {
  api.read("/devices").then(
    () => offerDevices(null),
    (error) => error instanceof api.Refusal || setTimeout(findOwnDevices, PROBE_MS),
  );
}

/** @param {Fleet} fleet */
function enter(fleet) {
  const id = chooseMachine(fleet.machines().map((machine) => machine.id));
  if (!id) return undefined;
  view = new MachinesView(fleet, id);
  offerDevices(() => fleet.machines().find((machine) => machine.id === id));
  return fleet.transportTo(id);
}

/** Takes a link's secret out of the address, where it could be copied or kept in the history. */
function takeLink() {
  const fragment = location.hash;
  if (!fragment.startsWith("#pair=")) return "";
  history.replaceState(null, "", location.pathname);
  return fragment;
}
