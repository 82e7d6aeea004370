// Which machine the page shows, whether it is cut off from it, and the list of them all.

/** @import { Fleet, Presence } from "./remote.js" */
import { explain } from "../api.js";
import { button, element, find, setText } from "../dom.js";
import { revealed } from "../literal.js";
import { addressOfMachine } from "./choice.js";
import { askToPair } from "./pair.js";
import { renewPush, stopPush } from "./push.js";
import { SCOPES, closeButton, dot, openSheet, twoStepButton } from "./sheet.js";

/** A machine that is forgotten while it cannot be reached still lists this device. */
const FAREWELL_MS = 2000;

export class MachinesView {
  #fleet;
  #id;
  #chip = button("", "machine-chip", () => this.#openList());
  #notice = element("p", { id: "cut-off", className: "offline", hidden: true });
  #list = element("ul", "sheet-list");
  #problem = element("p", { className: "problem", role: "alert" });
  #shown = "";
  #wasOnline = false;

  /** @param {Fleet} fleet @param {string} id */
  constructor(fleet, id) {
    this.#fleet = fleet;
    this.#id = id;
    find("delete", HTMLElement).before(this.#chip);
    find("offline", HTMLElement).before(this.#notice);
    find("composer", HTMLElement).append(element("p", "only-watching", "This device was paired only to watch."));
    this.show();
  }

  show() {
    const machines = this.#fleet.machines();
    const own = machines.find((machine) => machine.id === this.#id);
    if (!own || this.#shown === JSON.stringify(machines)) return;
    this.#shown = JSON.stringify(machines);
    const name = revealed(own.name);
    this.#chip.replaceChildren(dot(own.online), element("span", {}, name));
    this.#chip.ariaLabel = `Machines: ${name}, ${own.online ? "online" : "offline"}`;
    this.#notice.hidden = !own.problem;
    const next = own.revoked ? "" : " Trying again.";
    setText(this.#notice, own.problem ? `Cut off from ${name}: ${revealed(own.problem.message)}.${next}` : "");
    document.body.classList.toggle("only-watches", own.scope === "watch");
    document.querySelector("#mode [value=allow_all]")?.toggleAttribute("disabled", !own.allow_all);
    this.#list.replaceChildren(...machines.map((machine) => this.#row(machine)));
    if (own.online && !this.#wasOnline && this.#fleet.pair) renewPush(own);
    this.#wasOnline = own.online;
  }

  #openList() {
    const pair = button("Pair another", "button", () => {
      dialog.close();
      askToPair(this.#fleet, "");
    });
    const hint = element("small", {}, "To add one, run ", element("code", {}, "purser connect"), " with its link.");
    const actions = element("div", "actions", this.#fleet.pair ? pair : hint, closeButton());
    this.#problem.textContent = "";
    const dialog = openSheet("Machines", this.#list, this.#problem, actions);
  }

  /** @param {Presence} machine */
  #row(machine) {
    const name = revealed(machine.name);
    const isShown = machine.id === this.#id;
    const offline = machine.problem ? `Offline: ${revealed(machine.problem.message)}` : "Connecting";
    const agents = machine.agents.map(({ kind, online }) =>
      element("span", online ? "agent" : "agent is-offline", revealed(kind), !online && machine.online && " (offline)"),
    );
    const link = element(
      "a",
      { href: addressOfMachine(machine.id), ariaCurrent: isShown ? "true" : null },
      element("b", {}, dot(machine.online), name, isShown && element("span", "tag", "Shown")),
      element("small", {}, machine.online ? `Online. ${SCOPES[machine.scope]}` : offline),
      element("span", "agents", ...agents),
    );
    const forget = twoStepButton("Forget", name, () => this.#forget(machine));
    return element("li", {}, link, forget);
  }

  /** @param {Presence} machine */
  async #forget(machine) {
    const request = { method: "DELETE", headers: new Headers(), signal: AbortSignal.timeout(FAREWELL_MS) };
    try {
      if (machine.online) await this.#fleet.transportTo(machine.id)(`/devices/${machine.device}`, request).catch(() => {});
      if (this.#fleet.pair) await stopPush(machine);
      await this.#fleet.forget(machine.id);
    } catch (error) {
      return setText(this.#problem, explain(error));
    }
    if (machine.id === this.#id) location.replace(location.pathname);
    else this.show();
  }
}
