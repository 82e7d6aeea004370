// A button's work. It is an ordinary turn of the `manifest` kind, shown in a dialog, so its plan card approves it.

/** @import { Conversation } from "../conversation.js" */
/** @import { JobFinished } from "../wire.js" */
import * as api from "../api.js";
import { button, element, icon, ignoreDoubleClicks, setText } from "../dom.js";
import { addressOf } from "../tab.js";
import { callout, reading, sentences } from "./pieces.js";
import { refreshViews } from "./poll.js";

/**
 * @typedef {object} Afterwards What follows a job that succeeds.
 * @property {boolean} [showsApp] It leads to the app of the lease that it made.
 * @property {string} [advice]
 */

/**
 * @param {string} title
 * @param {string[]} words The command.
 * @param {Afterwards} afterwards
 */
export async function runJob(title, words, afterwards = {}) {
  // The list paints without it, and the chat has loaded it since.
  const { Conversation } = await import("../conversation.js");
  if (document.querySelector("dialog.job-dialog")) return;
  new JobDialog(title, afterwards, Conversation).start(words.map(quoted).join(" "));
}

/** @param {string} word */
function quoted(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

class JobDialog {
  #session = crypto.randomUUID();
  #conversation;
  #body = element("div", "job-body", reading("Starting"));
  #news = element("p", { className: "unseen", role: "status" });
  #footer = element("footer", { hidden: true });
  #dialog = element("dialog", "job-dialog");
  /** The card or the ending that was last brought into sight. @type {unknown} */
  #latest = null;
  #afterwards;

  /**
   * @param {string} title
   * @param {Afterwards} afterwards
   * @param {typeof Conversation} Follower
   */
  constructor(title, afterwards, Follower) {
    this.#conversation = new Follower(this.#session, () => this.#show());
    this.#afterwards = afterwards;
    const close = () => this.#dialog.close();
    const heading = element("h2", { tabIndex: -1, autofocus: true }, title);
    const closer = element("button", { className: "icon-button", ariaLabel: "Close", onclick: close }, icon("cross"));
    closer.title = "Close. The job goes on, in the list of sessions.";
    this.#dialog.ariaLabel = title;
    this.#dialog.append(element("header", {}, heading, closer), this.#body, this.#footer, this.#news);
    // Stop comes to stand where Approve was.
    ignoreDoubleClicks(this.#footer);
    addEventListener("hashchange", close);
    this.#dialog.onclose = () => {
      removeEventListener("hashchange", close);
      this.#conversation.pause();
      this.#dialog.remove();
      refreshViews();
    };
    document.body.append(this.#dialog);
    this.#dialog.showModal();
  }

  /**
   * Trying again sends the same key, so a prompt whose answer was lost does not run twice.
   * @param {string} prompt
   */
  async start(prompt) {
    const order = { agent: "manifest", prompt, permission_mode: "ask", idempotency_key: this.#session };
    try {
      await api.execute({ ...order, session_id: this.#session });
    } catch (error) {
      const again = button("Try again", "button", () => this.start(prompt));
      return this.#body.replaceChildren(callout("bad", [element("p", { role: "alert" }, api.explain(error))], again));
    }
    if (!this.#dialog.open) return;
    this.#body.replaceChildren(this.#conversation.element);
    this.#conversation.follow();
  }

  #show() {
    const { latest: turn, problem } = this.#conversation;
    const card = turn?.openCards[0];
    const latest = card ?? (turn?.ending || problem || turn);
    if (!card) this.#body.scrollTop = this.#body.scrollHeight;
    if (latest === this.#latest) return;
    this.#latest = latest;
    card?.scrollIntoView({ block: "start" });
    setText(this.#news, card ? `${card.ariaLabel}. It waits for your answer.` : (turn?.ending ?? ""));
    if (turn?.ending) return void this.#finish();
    const stop = button("Stop", "button", () => api.interrupt(this.#session).catch(() => {}));
    this.#offer(element("p", "faint", problem || "If you close this, the job goes on."), stop);
    this.#footer.hidden = card !== undefined;
  }

  async #finish() {
    this.#conversation.pause();
    refreshViews();
    const outcome = await outcomeOf(this.#session).catch(() => null);
    const { showsApp, advice } = outcome?.status === "succeeded" ? this.#afterwards : {};
    const lease = showsApp && outcome?.data?.leaseUuid;
    if (advice) this.#body.append(callout("quiet", [sentences(advice)]));
    const next = button(lease ? "Show the app" : "Done", "button primary", () => {
      this.#dialog.close();
      if (lease) location.hash = `#app=${lease}`;
    });
    this.#offer(element("a", { href: addressOf(this.#session) }, "Open as a session"), next);
    this.#body.scrollTop = this.#body.scrollHeight;
    next.focus();
  }

  /** @param {HTMLElement[]} children */
  #offer(...children) {
    this.#footer.replaceChildren(...children);
    this.#footer.hidden = false;
  }
}

/**
 * Null if the turn ended without a job, as for a command that could not be read.
 * @param {string} session
 * @returns {Promise<JobFinished | null>}
 */
async function outcomeOf(session) {
  const reading = new AbortController();
  try {
    for await (const events of api.events(session, 0, reading.signal)) {
      const last = events.find(({ type }) => ["job_finished", "complete", "error"].includes(type));
      if (last) return last.type === "job_finished" ? last : null;
    }
    return null;
  } finally {
    reading.abort();
  }
}
