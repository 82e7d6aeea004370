// The prompts that wait for their turn. The service keeps them, so other clients' are here too.

/** @import { Queued } from "../wire.js" */
import * as api from "../api.js";
import { button, element, find, ignoreDoubleClicks, setText } from "../dom.js";
import { count, revealed } from "../literal.js";
import { MODES } from "../turn.js";

export class Queue {
  #panel = find("queue", HTMLElement);
  #list = find("queued", HTMLElement);
  /** @type {string | null} */
  #session = null;
  /** Kept from one listing to the next, so that the focus stays. @type {Map<string, HTMLElement>} */
  #rows = new Map();
  /** Counts the readings, so that a slow one cannot undo a later one. */
  #readings = 0;
  #listener;

  /** @param {{withdrawn: (queued: Queued) => void, failed: (problem: string) => void}} listener */
  constructor(listener) {
    this.#listener = listener;
    ignoreDoubleClicks(this.#list);
  }

  /** @param {string | null} session */
  open(session) {
    if (session !== this.#session) this.#show([]);
    this.#session = session;
    this.refresh();
  }

  async refresh() {
    const reading = (this.#readings += 1);
    if (this.#session === null) return;
    // A session that is gone has no queue, and neither has a service that lacks the route.
    const isAbsent = (/** @type {unknown} */ error) => error instanceof api.Refusal && error.status === 404;
    const queue = await api.queue(this.#session).catch((error) => (isAbsent(error) ? [] : null));
    if (queue && reading === this.#readings) this.#show(queue);
  }

  /** @param {Queued[]} queue */
  #show(queue) {
    const rows = new Map(queue.map((it) => [it.turn_id, this.#rows.get(it.turn_id) ?? this.#row(it)]));
    for (const [id, row] of this.#rows) if (!rows.has(id)) row.remove();
    for (const row of rows.values()) if (!row.isConnected) this.#list.append(row);
    this.#rows = rows;
    this.#panel.hidden = queue.length === 0;
    const heading = `${queue.length} queued. The next runs when this turn ends or is stopped.`;
    setText(find("queue-heading", HTMLElement), heading);
  }

  /** @param {Queued} queued */
  #row(queued) {
    const { prompt, agent, model, permission_mode, cwd, attachments } = queued;
    const files = attachments.length > 0 && count(attachments.length, "file");
    const about = [agent, model, MODES[permission_mode], cwd && `in ${cwd}`, files].filter(Boolean).join(" · ");
    const start = prompt.trim().slice(0, 300);
    const words = element("div", {}, element("p", { title: start }, start), element("small", {}, revealed(about)));
    const withdraw = button("Withdraw", "text-button", () => this.#withdraw(queued));
    withdraw.ariaLabel = `Withdraw: ${start.slice(0, 60)}`;
    return element("li", {}, words, withdraw);
  }

  /** @param {Queued} queued */
  async #withdraw(queued) {
    const session = this.#session;
    if (session === null) return;
    try {
      await api.withdraw(session, queued.turn_id);
      if (session === this.#session) this.#listener.withdrawn(queued);
    } catch (error) {
      this.#listener.failed(api.explain(error));
    }
    this.refresh();
  }
}
