// How the next turn will run: its agent, model, permissions and working folder.

/** @import { Capability } from "../wire.js" */
import { element, find } from "../dom.js";
import { revealed } from "../literal.js";

/** @typedef {{agent?: string, model?: string, mode?: string, folder?: string}} Choices */

/** The value of the option for a model that the agent does not list. No model's id has a line break. */
const UNLISTED = "\n";

export class Settings {
  #agent = find("agent", HTMLSelectElement);
  #models = find("models", HTMLSelectElement);
  /** Holds the chosen model's id, even while it is hidden. */
  #model = find("model", HTMLInputElement);
  #modelField = find("model-field", HTMLElement);
  #mode = find("mode", HTMLSelectElement);
  #folder = find("folder", HTMLInputElement);
  #folderField = find("folder-field", HTMLElement);
  #folderButton = find("show-folder", HTMLButtonElement);
  /** Null until the service has listed them. @type {Capability[] | null} */
  #offered = null;
  /** The kind that the model and the permissions were chosen for, and the one that the session last used. */
  #kinds = { picked: "", last: "" };

  constructor() {
    this.#agent.oninput = () => this.pick(this.#agent.value);
    this.#mode.oninput = this.#model.oninput = () => (this.#kinds.picked = this.#agent.value);
    this.#models.oninput = () => {
      this.#kinds.picked = this.#agent.value;
      this.#modelField.hidden = this.#models.value !== UNLISTED;
      this.#model.value = this.#modelField.hidden ? this.#models.value : "";
    };
    this.#folder.oninput = () => this.#showFolder(true);
    this.#folderButton.onclick = () => {
      this.#showFolder(this.#folderField.hidden !== false);
      if (!this.#folderField.hidden) this.#folder.focus();
    };
  }

  get agent() {
    return this.#offered?.find(({ kind }) => kind === this.#agent.value);
  }

  /** The `manifest` kind takes commands, and has no model or tools. */
  get takesCommands() {
    return this.#agent.value === "manifest";
  }

  /** @returns {Choices} */
  get choices() {
    return { agent: this.#kinds.picked, model: this.#model.value, mode: this.#mode.value, folder: this.#folder.value };
  }

  /** What outlasts a prompt. Leave to use every tool is given for one turn, and the session keeps its own folder. */
  get lastingChoices() {
    const mode = this.#mode.value === "allow_all" ? "ask" : this.#mode.value;
    return { agent: this.#agent.value, model: this.#model.value, mode };
  }

  /** The fields of `/execute`. */
  get fields() {
    return {
      agent: this.#agent.value,
      permission_mode: this.#mode.value,
      cwd: this.#folder.value.trim() || undefined,
      model: this.#model.value.trim() || undefined,
    };
  }

  /** @param {Choices} choices */
  restore({ agent = "", model = "", mode = "ask", folder = "" }) {
    this.#kinds.picked = agent;
    this.#model.value = model;
    this.#mode.value = mode;
    this.#folder.value = folder;
    this.#showFolder(folder !== "");
    this.#show();
  }

  /** @param {Capability[]} agents */
  offer(agents) {
    const essentials = (/** @type {Capability[] | null} */ all) =>
      JSON.stringify(all?.map(({ kind, logged_in, models }) => [kind, logged_in, models]));
    const sorted = agents.toSorted((one, other) => Number(one.logged_in === false) - Number(other.logged_in === false));
    const isSame = essentials(sorted) === essentials(this.#offered);
    this.#offered = sorted;
    // Building the options anew would close a list that is open.
    if (isSame) return;
    this.#agent.replaceChildren(
      ...sorted.map(({ kind, logged_in }) => option(kind, logged_in === false ? `${kind} (logged out)` : kind)),
    );
    if (sorted.length === 0) this.#agent.append(option("", "No agents"));
    this.#show();
  }

  /** @param {string} kind The one that took the session's latest turn. */
  follow(kind) {
    if (this.#kinds.last === kind) return;
    this.#kinds.last = kind;
    this.#show();
  }

  /** @param {string} kind */
  pick(kind) {
    if (kind !== this.#kinds.picked) this.#forgetAgentsChoices();
    this.#kinds.picked = kind;
    this.#show();
  }

  focusFolder() {
    this.#showFolder(true);
    this.#folder.focus();
  }

  #forgetAgentsChoices() {
    this.#model.value = "";
    this.#mode.value = "ask";
  }

  #show() {
    if (!this.#offered) return;
    const listed = this.#offered.map(({ kind }) => kind);
    const { picked, last } = this.#kinds;
    this.#agent.value = [picked, last].find((kind) => listed.includes(kind)) ?? listed[0] ?? "";
    if (this.#agent.value !== picked) this.#forgetAgentsChoices();
    this.#mode.hidden = this.#models.hidden = this.takesCommands;

    const models = this.agent?.models ?? [];
    this.#models.replaceChildren(
      option("", "Default model"),
      ...models.map(({ id, name, description }) => option(id, revealed(name || id), description ?? "")),
      option(UNLISTED, "Another model…"),
    );
    const isListed = this.#model.value === "" || models.some(({ id }) => id === this.#model.value);
    this.#models.value = isListed ? this.#model.value : UNLISTED;
    this.#modelField.hidden = isListed;
  }

  /** @param {boolean} open */
  #showFolder(open) {
    this.#folderField.hidden = !open;
    this.#folderButton.ariaExpanded = String(open);
    // A folder that is out of sight must not be used.
    if (!open) this.#folder.value = "";
  }
}

/** @type {(value: string, label: string, title?: string) => HTMLOptionElement} */
function option(value, label, title = "") {
  return element("option", { value, title }, label);
}
