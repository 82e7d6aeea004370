// One session: follows its stream from the first event, and picks it up where it was cut.

/** @import { Event, Snapshot } from "./wire.js" */
import * as api from "./api.js";
import { element } from "./dom.js";
import { Turn } from "./turn.js";

const RETRY_MS = 1000;

export class Conversation {
  element = element("div");
  /** `ready` once all that happened before it was opened is on the page. @type {"loading" | "ready" | "missing"} */
  state = "loading";
  /** Why the stream cannot be read, if the service said. */
  problem = "";
  /** @type {Snapshot | null} */
  about = null;
  /** @type {Turn | null} */
  latest = null;

  /** Ids have no gaps, so this is also the last one's. */
  #eventsSeen = 0;
  #following = new AbortController();
  #changed;

  /**
   * @param {string} id
   * @param {() => void} changed
   */
  constructor(id, changed) {
    this.id = id;
    this.#changed = changed;
  }

  get isRunning() {
    return this.latest?.ending === "";
  }

  /** Any turn can change it, so the snapshot's holds only until one is seen. */
  get folder() {
    return (this.state === "ready" && this.latest?.folder) || (this.about?.cwd ?? "");
  }

  /** Until `pause`, or until the session is gone. */
  async follow() {
    this.pause();
    const { signal } = (this.#following = new AbortController());
    while (!signal.aborted) {
      try {
        await this.#read(signal);
      } catch (error) {
        if (signal.aborted) return;
        this.#fail(error);
        if (this.state === "missing") return;
      }
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }

  pause() {
    this.#following.abort();
  }

  /** @param {AbortSignal} signal */
  async #read(signal) {
    const about = await api.snapshot(this.id);
    signal.throwIfAborted();
    // It was deleted, and another has taken its id.
    if (this.about && this.about.created_at !== about.created_at) this.#forget();
    this.about = about;
    for await (const events of api.events(this.id, this.#eventsSeen, signal)) {
      signal.throwIfAborted();
      for (const event of events) this.#apply(event);
      this.latest?.paint();
      this.problem = "";
      if (this.#eventsSeen >= (about.last_event_id ?? 0)) this.state = "ready";
      this.#changed();
      // At most one painting for each frame. Meanwhile events wait in the service's log, not in this page.
      await new Promise(requestAnimationFrame);
    }
  }

  /** @param {Event} event */
  #apply(event) {
    this.#eventsSeen += 1;
    if (event.type !== "init") return this.latest?.apply(event);
    this.latest?.paint();
    this.latest = new Turn(event, this.latest?.folder ?? "", (request, reply) => api.respond(this.id, request, reply));
    this.element.append(this.latest.element);
  }

  /** @param {unknown} error */
  #fail(error) {
    if (!(error instanceof api.Refusal)) return;
    if (error.status === 404) {
      this.#forget();
      this.state = "missing";
    } else if (error.status !== 401) {
      this.problem = api.explain(error);
    }
    this.#changed();
  }

  #forget() {
    this.element.replaceChildren();
    [this.about, this.latest, this.#eventsSeen] = [null, null, 0];
  }
}
