// An exported page has no service behind it. This runs before main.js, and points its requests at a paired machine.

/** @import { Transport } from "../api.js" */
import * as api from "../api.js";
import { useProof } from "../cards/proof.js";
import { enter, nameCard, showMachines } from "./enter.js";
import { openOwnFleet } from "./own-fleet.js";

// A static host may not forbid framing, and a page around this one could steer a tap onto Approve.
if (window.top === window) start();
else document.body.hidden = true;

function start() {
  document.body.classList.add("holds-keys");
  const link = takeLink();
  useProof(nameCard);
  const opening = isSecureContext
    ? openOwnFleet(showMachines)
    : Promise.reject(new Error("it is not loaded over https"));
  /** @type {Promise<Transport>} */
  const ready = new Promise((resolve) => {
    opening.then(
      (fleet) => {
        const transport = enter(fleet);
        if (transport) resolve(transport);
        if (link || !transport) askToPair(fleet, link);
        addEventListener("hashchange", () => location.hash.startsWith("#pair=") && askToPair(fleet, takeLink()));
      },
      async (error) => (await import("./pair.js")).sayUnusable(error),
    );
  });
  api.useTransport(async (path, request) => (await ready)(path, request));
}

/** @type {(fleet: import("./remote.js").Fleet, link: string) => Promise<void>} */
async function askToPair(fleet, link) {
  (await import("./pair.js")).askToPair(fleet, link);
}

/** Takes a link's secret out of the address, where it could be copied or kept in the history. */
function takeLink() {
  const fragment = location.hash;
  if (!fragment.startsWith("#pair=")) return "";
  history.replaceState(null, "", location.pathname);
  return fragment;
}
