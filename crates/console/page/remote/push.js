// Asking a machine for Web Pushes. A subscription takes one sender's key, so each machine has a worker of its own.

/** @import { Presence } from "./remote.js" */
import * as api from "../api.js";
import { element, setText } from "../dom.js";
import { fromBase64url } from "./bytes.js";

const WORKER = new URL("worker.js", import.meta.url);
const isPossible = "serviceWorker" in navigator && "PushManager" in window && "Notification" in window;

/** @type {{createScriptURL: (query: string) => string} | undefined} */
let workerPolicy;

/** @param {Presence} machine */
export function pushSwitch(machine) {
  if (!isPossible) {
    return element("small", "push", "To be notified, add this page to your home screen, and pair it there.");
  }
  const box = element("input", { type: "checkbox" });
  const problem = element("p", { className: "problem", role: "alert" });
  subscriptionOf(machine).then((subscription) => (box.checked = Boolean(subscription)));
  box.onchange = async () => {
    box.disabled = true;
    setText(problem, "");
    try {
      if (box.checked) await startPush(machine);
      else await api.send("DELETE", "/push").finally(() => stopPush(machine));
    } catch (error) {
      if (box.checked) await stopPush(machine);
      box.checked = false;
      const cause = error instanceof Error ? error.message : String(error);
      setText(problem, error instanceof api.Refusal ? api.explain(error) : `Notifications are off: ${cause}.`);
    }
    box.disabled = false;
  };
  const words = "Notify this device when a session needs me or a turn ends";
  return element("div", "push", element("label", {}, box, words), problem);
}

/** A browser can give a subscription a new address, so the machine is told it at each visit. @param {Presence} machine */
export async function renewPush(machine) {
  const subscription = await subscriptionOf(machine).catch(() => null);
  if (subscription) await tellMachine(subscription).catch(() => {});
}

/** @param {Presence} machine */
export async function stopPush(machine) {
  await (await registrationOf(machine))?.unregister();
}

/** @param {Presence} machine */
async function startPush(machine) {
  if ((await Notification.requestPermission()) !== "granted") throw new Error("the browser does not allow them");
  const script = workerAddress(new URLSearchParams({ name: machine.name }).toString());
  const registration = await navigator.serviceWorker.register(script, { scope: scopeOf(machine) });
  const starting = registration.installing ?? registration.waiting;
  while (starting && !registration.active && starting.state !== "redundant") {
    await new Promise((resume) => starting.addEventListener("statechange", resume, { once: true }));
  }
  const applicationServerKey = fromBase64url(machine.push_key);
  await tellMachine(await registration.pushManager.subscribe({ userVisibleOnly: true, applicationServerKey }));
}

/** @param {PushSubscription} subscription */
function tellMachine({ endpoint }) {
  return api.send("POST", "/push", { body: { endpoint, page: location.origin } });
}

/** The page's policy takes a script's address only from this one rule. @param {string} query */
function workerAddress(query) {
  const rule = { createScriptURL: (/** @type {string} */ query) => `${WORKER}?${query}` };
  workerPolicy ??= Reflect.get(window, "trustedTypes")?.createPolicy("push-worker", rule);
  return (workerPolicy ?? rule).createScriptURL(query);
}

/** @param {Presence} machine */
function scopeOf({ id }) {
  return new URL(`push/${id}/`, WORKER).href;
}

/** @param {Presence} machine */
async function registrationOf(machine) {
  const registration = isPossible ? await navigator.serviceWorker.getRegistration(scopeOf(machine)) : undefined;
  return registration?.scope === scopeOf(machine) ? registration : undefined;
}

/** @param {Presence} machine */
async function subscriptionOf(machine) {
  return (await registrationOf(machine))?.pushManager.getSubscription();
}
