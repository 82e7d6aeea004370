// Where the requests of a page that purser serves go. This runs before main.js, and loads the rest of remote access
// only behind `purser connect`, or for a service that has a relay.

/** @import { Transport } from "../api.js" */
import * as api from "../api.js";

const PROBE_MS = 1000;

/** @type {Transport | undefined} */
let chosen;
let isOwnService = false;
let probing = probe();
// Until `purser connect` has said which machines it has, a request could go to the wrong one, so each one waits.
api.useTransport(async (path, request) => {
  if (path === "/machines") return fetch(path, request);
  if (chosen) return chosen(path, request);
  // A view changes nothing, so it is asked for meanwhile, and the answer dropped if it may be another machine's.
  const early = path.startsWith("/views/") ? fetch(path, request).catch(() => null) : null;
  await (probing = probing.catch(probe));
  return (isOwnService && (await early)) || (chosen ?? fetch)(path, request);
});
probing.catch(() => {});

async function probe() {
  try {
    const { machines } = await api.read("/machines");
    chosen = (await import("./connect-fleet.js")).enterConnect(machines);
  } catch (error) {
    if (!(error instanceof api.Refusal && error.status === 404)) throw error;
    api.useTransport((chosen = (path, request) => fetch(path, request)));
    isOwnService = true;
    findOwnDevices();
  }
}

/** A service has the route only if it was started with a relay. */
function findOwnDevices() {
  api.read("/devices").then(
    async () => (await import("./devices.js")).offerDevices(null),
    (error) => error instanceof api.Refusal || setTimeout(findOwnDevices, PROBE_MS),
  );
}
