// Where the next prompt is written, and the running turn stopped.

/** @import { Capabilities, Queued } from "./wire.js" */
/** @import { Choices } from "./composer/settings.js" */
import * as api from "./api.js";
import { Attachments } from "./composer/attachments.js";
import { Queue } from "./composer/queue.js";
import { Settings } from "./composer/settings.js";
import { announce, find, ignoreDoubleClicks, setText } from "./dom.js";
import { count } from "./literal.js";
import { keep, recall } from "./tab.js";

/**
 * A prompt that was sent and is not known to have arrived. Sent again unchanged, it has the same key and session, and
 * so runs once. Any other prompt gets its own.
 * @typedef {{prompt: string, settings: string, key: string, session: string}} Attempt
 * @typedef {Choices & {prompt?: string, files?: number, attempt?: Attempt}} Draft
 */

export class Composer {
  #form = find("composer", HTMLFormElement);
  #prompt = find("prompt", HTMLTextAreaElement);
  #send = find("send", HTMLButtonElement);
  #stop = find("stop", HTMLButtonElement);
  #problem = find("composer-error", HTMLElement);
  #settings = new Settings();
  #attachments = new Attachments((problem) => {
    this.#edited();
    this.complain(problem || this.#attachments.objection(this.#settings.agent));
  });
  queue = new Queue({ withdrawn: (queued) => this.#takeBack(queued), failed: (problem) => this.complain(problem) });
  /** @type {string | null} */
  #session = null;
  /** @type {Attempt | undefined} */
  #attempt;
  #isSending = false;
  #isGone = false;
  #sent;

  /** @param {(session: string) => void} sent Hears that a prompt was taken, or that its session is gone. */
  constructor(sent) {
    this.#sent = sent;
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      this.#submit();
    };
    this.#form.oninput = ({ target }) => {
      this.#edited();
      if (target instanceof HTMLSelectElement) this.complain(this.#attachments.objection(this.#settings.agent));
    };
    find("show-folder", HTMLElement).addEventListener("click", () => this.#edited());
    this.#prompt.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#submit();
    };
    // A second click would stop the next turn in the queue.
    ignoreDoubleClicks(this.#stop);
    this.#stop.onclick = () => this.#interrupt();
    addEventListener("resize", () => this.#fit());
  }

  /** @param {string | null} session */
  open(session) {
    const stranded = this.#isGone && session === null ? this.#prompt.value : "";
    this.#settleFirstPrompt(session);
    const draft = readDraft(session);
    this.#session = session;
    this.#attempt = draft.attempt;
    this.#prompt.value = [draft.prompt, stranded].filter(Boolean).join("\n\n");
    this.#settings.restore(draft);
    this.#attachments.open(session);
    this.queue.open(session);
    const dropped = (draft.files ?? 0) - this.#attachments.files.length;
    this.complain(
      dropped > 0 ? `The reload dropped ${count(dropped, "attached file")}. Attach what you still need.` : "",
    );
    this.#isGone = false;
    this.#edited();
  }

  /** @param {Capabilities} capabilities */
  offer({ agents, max_attachment_bytes }) {
    this.#attachments.mostBytes = max_attachment_bytes ?? this.#attachments.mostBytes;
    this.#settings.offer(agents);
    this.#hint();
  }

  /** @param {{isRunning: boolean, isGone: boolean, lastAgent: string}} session */
  show({ isRunning, isGone, lastAgent }) {
    if (!isRunning && document.activeElement === this.#stop) this.focus();
    this.#stop.hidden = !isRunning;
    setText(find("send-label", HTMLElement), isRunning ? "Queue" : "Send");
    this.#isGone = isGone;
    this.#settings.follow(lastAgent);
    this.#hint();
  }

  /**
   * @param {string} agent
   * @param {string} prompt
   */
  suggest(agent, prompt) {
    this.#prompt.value = prompt;
    this.#settings.pick(agent);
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

  async #submit() {
    if (this.#isSending || this.#isGone) return;
    const session = this.#session;
    this.#isSending = true;
    this.#hint();
    try {
      await this.#attachments.ready;
      if (session === this.#session && this.#isFitToSend()) await this.#execute(session);
    } catch (error) {
      if (session === this.#session) this.#fail(error);
    } finally {
      this.#isSending = false;
      this.#hint();
    }
  }

  #isFitToSend() {
    const { agent } = this.#settings;
    if (!this.#prompt.value.trim()) {
      if (this.#attachments.files.length > 0) this.complain("Write what the agent should do with what you attached.");
      this.focus();
      return false;
    }
    const problem = agent ? this.#attachments.objection(agent) : "There is no agent to send it to.";
    this.complain(problem);
    return problem === "";
  }

  /** @param {string | null} session */
  async #execute(session) {
    const prompt = this.#prompt.value;
    const { fields, lastingChoices } = this.#settings;
    const { files } = this.#attachments;
    const settings = JSON.stringify([fields, files.map(({ name, bytes }) => [name, bytes])]);
    if (this.#attempt?.prompt !== prompt || this.#attempt.settings !== settings) {
      this.#attempt = { prompt, settings, key: crypto.randomUUID(), session: session ?? crypto.randomUUID() };
    }
    const { key, session: session_id } = this.#attempt;
    this.#edited();
    const attachments = files.map(({ name, media_type, data }) => ({ name, media_type, data }));
    const delivery = { session_id, idempotency_key: key, queue: true, must_exist: session !== null };
    const { queued } = await api.execute({ prompt, ...fields, attachments, ...delivery });
    keep(draftSlot(session), "");
    keep(draftSlot(session_id), JSON.stringify(lastingChoices));
    this.#attachments.forget(session);
    if (this.#session !== session) return;
    if (queued) announce("Queued.");
    this.open(session_id);
    this.#sent(session_id);
  }

  /** @param {unknown} error */
  #fail(error) {
    if (!(error instanceof api.Refusal)) {
      return this.complain("The service did not answer. Send the prompt again as it is: it will not run twice.");
    }
    this.complain(api.explain(error));
    if (error.details.field === "cwd") this.#settings.focusFolder();
    if (error.code === "PROMPT_WITHDRAWN" || error.code === "IDEMPOTENCY_KEY_REUSED") this.#attempt = undefined;
    if (error.code === "SESSION_NOT_FOUND" && this.#session !== null) this.#sent(this.#session);
    this.#edited();
  }

  /**
   * If the session that a first prompt was to make is opened, that prompt arrived, and is no longer a draft.
   * @param {string | null} opened
   */
  #settleFirstPrompt(opened) {
    const { attempt, prompt } = readDraft(null);
    if (attempt?.session !== opened) return;
    keep(draftSlot(null), prompt === attempt.prompt ? "" : JSON.stringify({ prompt }));
    this.#attachments.forget(null);
  }

  /**
   * Puts a withdrawn prompt's text where it can be changed and sent again.
   * @param {Queued} queued
   */
  #takeBack({ prompt, attachments }) {
    this.#prompt.value = [this.#prompt.value, prompt].filter(Boolean).join("\n\n");
    this.complain(attachments.length > 0 ? "The prompt is back, without the files that were attached to it." : "");
    this.#edited();
    this.focus();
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

  #hint() {
    const { agent, takesCommands } = this.#settings;
    const hint = takesCommands ? "A command, such as up or help" : `Ask ${agent?.kind ?? "an agent"}`;
    this.#prompt.placeholder = this.#isGone ? "This session takes no prompts" : hint;
    this.#prompt.readOnly = this.#isSending || this.#isGone;
    this.#send.ariaBusy = this.#isSending ? "true" : null;
    find("composer-controls", HTMLFieldSetElement).disabled = this.#isGone;
    const attach = find("attach", HTMLButtonElement);
    attach.hidden = agent?.attachments?.length === 0;
    attach.disabled = this.#isSending;
  }

  #edited() {
    const written = { prompt: this.#prompt.value, files: this.#attachments.files.length, attempt: this.#attempt };
    keep(draftSlot(this.#session), JSON.stringify({ ...this.#settings.choices, ...written }));
    this.#hint();
    this.#fit();
  }

  #fit() {
    this.#prompt.style.height = "auto";
    this.#prompt.style.height = `${this.#prompt.scrollHeight}px`;
  }
}

/** @param {string | null} session */
function draftSlot(session) {
  return /** @type {const} */ (`draft ${session ?? ""}`);
}

/** @type {(session: string | null) => Draft} */
function readDraft(session) {
  return JSON.parse(recall(draftSlot(session)) || "{}");
}
