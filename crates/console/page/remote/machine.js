// One paired machine: staying connected to it, and asking it things across any number of channels.

/** @import { Transport } from "../api.js" */
/** @import { Pairing, Presence, Problem, Welcome } from "./remote.js" */
import { utf8 } from "./bytes.js";
import { Channel } from "./channel.js";

const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [100, 4000];
/** How long a prompt or an answer waits for a machine that is cut off, before it was first sent and after. */
const [FIRST_PATIENCE_MS, RESEND_PATIENCE_MS] = [5000, 60_000];
const PAIRED = { link: new Uint8Array(8), name: "" };
const NO_NETWORK = { code: "NO_NETWORK", message: "this device has no network" };

export class Machine extends EventTarget {
  /** @type {Presence} */
  presence;
  /** @type {Channel | undefined} */
  #channel;
  #dropped = new AbortController();
  #wake = () => {};

  /** It sends the event `change` whenever `presence` does. @param {Pairing} pairing */
  constructor(pairing) {
    super();
    this.pairing = pairing;
    const { machine: id, relay, welcome } = pairing;
    this.presence = { ...welcome, id, relay, online: false, problem: null, revoked: false };
    this.#goOffline(null, false);
    const { signal } = this.#dropped;
    addEventListener("offline", () => this.#channel?.close(NO_NETWORK), { signal });
    addEventListener("online", () => this.#wake(), { signal });
    document.addEventListener("visibilitychange", () => this.#wake(), { signal });
    this.#keepConnected();
  }

  drop() {
    this.#dropped.abort();
    this.#channel?.close({ code: "FORGOTTEN", message: "this device has forgotten the machine" });
  }

  /**
   * A request is sent again after any cut, and the machine acts on it once. A stream that is cut fails, since its
   * reader knows where to go on from.
   * @type {Transport}
   */
  transport = async (path, { method, body = "", signal }) => {
    const isRead = method === "GET";
    const once = isRead ? undefined : ((body && JSON.parse(body).idempotency_key) || crypto.randomUUID());
    let [deadline, wasSent] = [isRead ? Infinity : Date.now() + FIRST_PATIENCE_MS, false];
    for (;;) {
      const channel = await this.#connected(deadline, signal);
      if (!channel) return this.#refusal(wasSent);
      try {
        const answer = await channel.request({ method, path, once }, utf8(body), signal);
        const content = answer.is_stream ? answer.body : await new Response(answer.body).arrayBuffer();
        return new Response(answer.status === 204 ? null : content, { status: answer.status });
      } catch (error) {
        if (channel.isOpen) throw error;
        if (!isRead && !wasSent) [deadline, wasSent] = [Date.now() + RESEND_PATIENCE_MS, true];
      }
    }
  };

  /** @param {number} deadline @param {AbortSignal} [signal] */
  async #connected(deadline, signal) {
    for (;;) {
      signal?.throwIfAborted();
      if (this.presence.revoked || Date.now() > deadline) return null;
      if (this.#channel?.isOpen) return this.#channel;
      const waiting = new AbortController();
      await new Promise((resume) => {
        this.addEventListener("change", resume, { signal: waiting.signal });
        setTimeout(resume, 500);
      });
      waiting.abort();
    }
  }

  /** @param {boolean} wasSent */
  #refusal(wasSent) {
    const { name, problem, revoked } = this.presence;
    if (revoked) return Response.json({ error: problem }, { status: 403 });
    const error = wasSent
      ? { code: "OUTCOME_UNKNOWN", message: `this device was cut off from ${name} after sending, so it may be done` }
      : { code: "MACHINE_OFFLINE", message: `this device is cut off from ${name}, so nothing was sent` };
    return Response.json({ error }, { status: wasSent ? 504 : 503 });
  }

  async #keepConnected() {
    let pause = 0;
    while (!this.#dropped.signal.aborted) {
      this.#channel = new Channel(this.pairing, PAIRED, {
        welcomed: (welcome) => {
          pause = 0;
          this.#announce(welcome);
        },
        rosterChanged: (agents) => this.#announce({ ...this.pairing.welcome, agents }),
      });
      const { problem, isRefusal } = await this.#channel.ended;
      this.#goOffline(navigator.onLine || isRefusal ? problem : NO_NETWORK, isRefusal);
      if (isRefusal) return;
      pause = Math.min(2 * pause || FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
      await new Promise((resume) => {
        this.#wake = () => resume(null);
        setTimeout(resume, (pause * (1 + Math.random())) / 2);
      });
    }
  }

  /** @param {Welcome} welcome */
  #announce(welcome) {
    this.pairing.welcome = welcome;
    this.presence = { ...this.presence, ...welcome, online: true, problem: null };
    this.dispatchEvent(new Event("change"));
  }

  /** @param {Problem | null} problem @param {boolean} revoked */
  #goOffline(problem, revoked) {
    const agents = this.presence.agents.map((agent) => ({ ...agent, online: false }));
    this.presence = { ...this.presence, agents, online: false, problem, revoked };
    this.dispatchEvent(new Event("change"));
  }
}
