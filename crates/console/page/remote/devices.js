// The devices that are paired with the machine that the page shows.

/** @import { Device, Presence } from "./remote.js" */
import * as api from "../api.js";
import { button, element, find, setText } from "../dom.js";
import { revealed } from "../literal.js";
import { inviteForm } from "./invite.js";
import { pushSwitch } from "./push.js";
import { SCOPES, closeButton, dot, openSheet, twoStepButton } from "./sheet.js";

const POLL_MS = 2000;

/** @param {(() => Presence | undefined) | null} machine Null if the page is on the machine itself. */
export function offerDevices(machine) {
  find("key-state", HTMLElement).before(button("Devices", "button devices-button", () => open(machine?.())));
}

/** @param {Presence | undefined} machine */
function open(machine) {
  const list = element("ul", "sheet-list", element("li", {}, element("small", {}, "Loading…")));
  const problem = element("p", { className: "problem", role: "alert" });
  const holdsKeys = document.body.classList.contains("holds-keys");
  const more = machine ? holdsKeys && pushSwitch(machine) : inviteForm();
  const title = machine ? `Devices of ${revealed(machine.name)}` : "Devices";
  const dialog = openSheet(title, list, problem, more, element("div", "actions", closeButton()));
  let shown = "";
  const timer = setInterval(refresh, POLL_MS);
  dialog.addEventListener("close", () => clearInterval(timer));
  refresh();

  async function refresh() {
    try {
      /** @type {Device[]} */
      const devices = (await api.read("/devices")).devices;
      const state = JSON.stringify(devices.map((device) => [device.id, seen(device)]));
      if (state === shown) return;
      shown = state;
      list.replaceChildren(...devices.map(row));
      if (devices.length === 0) list.append(element("li", {}, element("small", {}, "No device is paired.")));
    } catch (error) {
      setText(problem, api.explain(error));
    }
  }

  /** @param {Device} device */
  function row(device) {
    const [name, isOwn] = [revealed(device.name), device.id === machine?.device];
    const about = element(
      "div",
      {},
      element("b", {}, dot(device.connected), name, isOwn && element("span", "tag", "This device")),
      element("small", {}, `${SCOPES[device.scope]}. ${seen(device)}`),
    );
    const mayRevoke = !machine || isOwn || machine.scope === "approve";
    return element("li", {}, about, mayRevoke && twoStepButton("Revoke", name, () => revoke(device)));
  }

  /** @param {Device} device */
  async function revoke({ id }) {
    setText(problem, "");
    await api.send("DELETE", `/devices/${id}`).catch((error) => setText(problem, api.explain(error)));
    if (id === machine?.device) dialog.close();
    else refresh();
  }
}

/** @param {Device} device */
function seen({ connected, last_seen }) {
  if (connected) return "Connected";
  return `Last seen ${new Date(last_seen).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })}`;
}
