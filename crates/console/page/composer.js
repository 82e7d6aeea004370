// Where the next turn is written, and the running one stopped.

/** @import { Capability } from "./wire.js" */
import * as api from "./api.js";
import { element, find, setText } from "./dom.js";
import { keep, recall } from "./tab.js";

export class Composer {
  #form = find("composer", HTMLFormElement);
  #prompt = find("prompt", HTMLTextAreaElement);
  #agent = find("agent", HTMLSelectElement);
  #send = find("send", HTMLButtonElement);
  #stop = find("stop", HTMLButtonElement);
  #problem = find("composer-error", HTMLElement);
  #mode = find("mode", HTMLSelectElement);
  #folder = find("folder", HTMLInputElement);
  #model = find("model", HTMLInputElement);
  /** @type {string | null} */
  #session = null;
  /** The session that the next first prompt makes. If its reply is lost, sending again cannot make a second. */
  #unborn = crypto.randomUUID();
  /** The kind that was picked, and the one that the session last used. */
  #kinds = { picked: "", last: "" };
  #listing = "";
  #isSending = false;

  /** @param {(session: string) => void} began */
  constructor(began) {
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      this.#submit(began);
    };
    this.#agent.oninput = () => {
      this.#kinds.picked = this.#agent.value;
      this.#model.value = "";
    };
    this.#form.oninput = () => this.#edited();
    this.#prompt.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#form.requestSubmit();
    };
    this.#stop.onclick = () => this.#interrupt();
    find("show-options", HTMLElement).onclick = () => this.#showOptions(find("options", HTMLElement).hidden !== false);
    addEventListener("resize", () => this.#fit());
  }

  /** @param {string | null} session */
  open(session) {
    this.#session = session;
    const draft = JSON.parse(recall(`draft ${session ?? ""}`) || "{}");
    this.#prompt.value = draft.prompt ?? "";
    this.#mode.value = draft.mode ?? "ask";
    this.#folder.value = draft.folder ?? "";
    this.#model.value = draft.model ?? "";
    this.#kinds = { picked: draft.agent ?? "", last: "" };
    this.#showOptions(Boolean(draft.folder || draft.model));
    this.complain("");
    this.#pick();
    this.#fit();
  }

  /** @param {Capability[]} agents */
  offer(agents) {
    const options = agents.map(({ kind, logged_in }) => ({ kind, isOut: logged_in === false }));
    options.sort((one, other) => Number(one.isOut) - Number(other.isOut));
    if (this.#listing === JSON.stringify(options)) return;
    this.#listing = JSON.stringify(options);
    this.#agent.replaceChildren(
      ...options.map(({ kind, isOut }) => element("option", { value: kind }, isOut ? `${kind} (logged out)` : kind)),
    );
    if (options.length === 0) this.#agent.append(element("option", { value: "" }, "No agents"));
    this.#pick();
  }

  /**
   * @param {boolean} isRunning
   * @param {string} lastAgent
   */
  show(isRunning, lastAgent) {
    const hadFocus = [this.#send, this.#stop].some((it) => it === document.activeElement);
    if (this.#send.hidden !== isRunning) {
      [this.#send.hidden, this.#stop.hidden] = [isRunning, !isRunning];
      this.complain("");
      if (hadFocus) this.focus();
    }
    if (this.#kinds.last === lastAgent) return;
    this.#kinds.last = lastAgent;
    this.#pick();
  }

  /**
   * @param {string} agent
   * @param {string} prompt
   */
  suggest(agent, prompt) {
    [this.#kinds.picked, this.#prompt.value] = [agent, prompt];
    this.#pick();
    this.#edited();
    this.#prompt.focus();
  }

  /** Not on a touch screen, where a keyboard would cover the page. */
  focus() {
    if (!matchMedia("(pointer: coarse)").matches) this.#prompt.focus();
  }

  /** @param {string} problem */
  complain(problem) {
    setText(this.#problem, problem);
  }

  /** @param {(session: string) => void} began */
  async #submit(began) {
    const [session, prompt, agent] = [this.#session, this.#prompt.value, this.#agent.value];
    if (this.#isSending || !prompt.trim()) return this.#prompt.focus();
    if (this.#send.hidden) return this.complain("A turn is running. Wait for its end, or stop it.");
    if (!agent) return this.complain("There is no agent to send it to.");
    const [cwd, model] = [this.#folder.value.trim() || undefined, this.#model.value.trim() || undefined];
    const [session_id, mode] = [session ?? this.#unborn, this.#mode.value];
    this.#isSending = this.#prompt.readOnly = true;
    this.complain("");
    try {
      await api.execute({ prompt, agent, session_id, permission_mode: mode, cwd, model });
    } catch (error) {
      return this.complain(api.explain(error));
    } finally {
      this.#isSending = this.#prompt.readOnly = false;
    }
    keep(`draft ${session ?? ""}`, "");
    keep(`draft ${session_id}`, JSON.stringify({ agent, mode, model }));
    this.#unborn = crypto.randomUUID();
    if (this.#session !== session) return;
    this.open(session_id);
    began(session_id);
  }

  async #interrupt() {
    if (this.#session === null || this.#stop.ariaBusy) return;
    this.#stop.ariaBusy = "true";
    try {
      await api.interrupt(this.#session);
    } catch (error) {
      const hasEnded = error instanceof api.Refusal && error.code === "SESSION_NOT_RUNNING";
      if (!hasEnded) this.complain(api.explain(error));
    }
    this.#stop.ariaBusy = null;
  }

  #pick() {
    const listed = [...this.#agent.options].map((option) => option.value);
    this.#agent.value = [this.#kinds.picked, this.#kinds.last].find((kind) => listed.includes(kind)) ?? listed[0] ?? "";
    this.#hint();
  }

  #hint() {
    const agent = this.#agent.value || "an agent";
    const hasModel = agent !== "manifest";
    this.#prompt.placeholder = hasModel ? `Ask ${agent}` : "A command, such as up or help";
    this.#mode.hidden = !hasModel;
  }

  #edited() {
    const [prompt, mode, folder, model] = [this.#prompt, this.#mode, this.#folder, this.#model].map((it) => it.value);
    keep(`draft ${this.#session ?? ""}`, JSON.stringify({ prompt, mode, folder, model, agent: this.#kinds.picked }));
    this.#hint();
    this.#fit();
  }

  #fit() {
    this.#prompt.style.height = "auto";
    this.#prompt.style.height = `${this.#prompt.scrollHeight}px`;
  }

  /** @param {boolean} open */
  #showOptions(open) {
    find("options", HTMLElement).hidden = !open;
    find("show-options", HTMLElement).ariaExpanded = String(open);
  }
}
