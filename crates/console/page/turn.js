// One turn, built from its events alone: a replay after a reload gives the same page.

/** @import { Closing, Event, InputRequest, Reply } from "./wire.js" */
/** @import { Card } from "./cards/card.js" */
import { permissionCard } from "./cards/permission.js";
import { planCard } from "./cards/plan.js";
import { questionCard } from "./cards/question.js";
import { disclosure, element, icon } from "./dom.js";
import { count, gist, literal } from "./literal.js";
import { Prose } from "./markdown/prose.js";
import { Job, ToolUse } from "./work.js";

/** @type {Record<string, string>} */
const MODES = { accept_edits: "edits allowed", allow_all: "all tools allowed" };
/** @type {Record<string, string>} */
const INTERRUPTIONS = {
  agent: "The agent stopped its own turn.",
  shutdown: "Stopped, because the service was shut down.",
  crash: "Stopped, because the service ended unexpectedly.",
};
const LONG_PROMPT = 4000;

export class Turn {
  #byline = element("p", "byline");
  #body = element("div", "turn-body");
  /** Open requests stay last, and so in sight, however much the agent goes on to say. */
  #waiting = element("div", "waiting");
  #working = element("p", "working", element("span", "spinner"), "Working");
  element = element("article", "turn", this.#byline, this.#body, this.#waiting, this.#working);
  /** How it ended, for a screen reader. Empty while it runs. */
  ending = "";

  /** @type {{type: string, prose: Prose} | null} */
  #writing = null;
  /** @type {Set<Prose>} */
  #unpainted = new Set();
  /** @type {Map<string, ToolUse>} */
  #tools = new Map();
  /** @type {Map<string, Job>} */
  #jobs = new Map();
  /** @type {Map<string, {card: Card, place: Comment}>} */
  #requests = new Map();
  #tokens = "";
  #hasGoneOn = false;
  #began;
  #respond;

  /**
   * @param {Event & {type: "init"}} init
   * @param {(request: string, reply: Reply) => Promise<unknown>} respond
   */
  constructor({ agent, timestamp }, respond) {
    this.agent = agent;
    this.#began = timestamp;
    this.#respond = respond;
    this.#byline.append(element("b", {}, agent));
  }

  get openCards() {
    return [...this.#requests.values()].map(({ card }) => card.element);
  }

  /**
   * @param {Event} event
   * @returns {void}
   */
  apply(event) {
    switch (event.type) {
      case "thread_start":
        return this.#remark(event.model, MODES[event.permission_mode]);
      case "user_prompt_submit": {
        const prompt = event.prompt.length > LONG_PROMPT ? literal(event.prompt) : event.prompt;
        return this.element.prepend(element("div", "prompt lines", element("span", "unseen", "You: "), prompt));
      }
      case "handover":
        return this.#remark(`given ${count(event.turns, "earlier turn")}`);
      case "text_delta":
        return this.#write(event.type, event.text);
      case "thinking":
        return this.#write(event.type, event.thinking);
      case "pre_tool_use":
        return this.#begin(this.#tools, event.tool_use_id, new ToolUse(event.tool_name, event.tool_input));
      case "post_tool_use":
        return this.#tools.get(event.tool_use_id)?.finish(event.tool_response, event.is_error);
      case "job_started":
        return this.#begin(this.#jobs, event.job_id, new Job(event.title));
      case "job_progress":
        return this.#jobs.get(event.job_id)?.progress(event.message);
      case "job_finished":
        return this.#jobs.get(event.job_id)?.finish(event);
      case "input_request":
        return this.#ask(event);
      case "input_request_responded":
      case "input_request_expired":
        return this.#close(event);
      case "background_finished":
        return this.#add(background(event.message, event.is_error));
      case "between_turns":
        return this.#applyLater({ ...event.event, timestamp: event.timestamp });
      case "retry":
        return this.#add(note(`Trying again: ${event.message}`));
      case "notice":
        return this.#add(note(event.message));
      case "usage":
        this.#tokens = count(event.input_tokens + event.output_tokens, "token");
        return;
      case "complete": {
        const stopped = event.status === "interrupted" && (INTERRUPTIONS[event.reason ?? ""] ?? "Stopped.");
        if (stopped) this.#add(note(stopped));
        return this.#end(event, stopped || `${this.agent} has finished.`);
      }
      case "error":
        if (!this.#command?.hasFailed) this.#add(failure(event.message));
        return this.#end(event, `The turn failed: ${event.message.slice(0, 300)}`);
    }
  }

  /**
   * Shows what the agent did after this turn had ended, under a line that says so.
   * @param {Event} event
   */
  #applyLater(event) {
    if (!this.#hasGoneOn) this.#add(element("p", "afterwards", "After the turn"));
    this.#hasGoneOn = true;
    this.apply(event);
  }

  paint() {
    for (const prose of this.#unpainted) prose.paint();
    this.#unpainted.clear();
    this.#working.hidden = this.#requests.size > 0;
  }

  /** @param {(string | null | undefined)[]} remarks */
  #remark(...remarks) {
    for (const remark of remarks) if (remark) this.#byline.append(element("span", {}, remark));
  }

  /** A turn of the `manifest` kind is one job, whose outcome it repeats as its reply or its error. */
  get #command() {
    return this.agent === "manifest" ? this.#jobs.values().next().value : undefined;
  }

  /** @param {Node} node */
  #add(node) {
    this.#writing = null;
    this.#body.append(node);
  }

  /**
   * @template {{element: HTMLElement}} Work
   * @param {Map<string, Work>} all
   * @param {string} id
   * @param {Work} work
   */
  #begin(all, id, work) {
    all.set(id, work);
    this.#add(work.element);
  }

  /**
   * @param {"text_delta" | "thinking"} type
   * @param {string} text
   */
  #write(type, text) {
    if (this.#writing?.type !== type) {
      const prose = new Prose();
      const summary = [icon("info"), element("span", "name", "Reasoning")];
      if (type === "thinking") this.#add(disclosure("thinking", summary, () => prose.element));
      else if (this.#command) this.#command.retell(prose.element);
      else this.#add(prose.element);
      this.#writing = { type, prose };
    }
    this.#writing.prose.append(text);
    this.#unpainted.add(this.#writing.prose);
  }

  /** @param {InputRequest} request */
  #ask(request) {
    const card = cardFor(request, this.agent, (reply) => this.#respond(request.request_id, reply));
    const place = document.createComment("");
    const job = request.kind === "question" && this.#jobs.get(request.job_id ?? "");
    if (job) job.hold(place);
    else this.#add(place);
    this.#waiting.append(card.element);
    this.#requests.set(request.request_id, { card, place });
  }

  /** @param {Closing} closing */
  #close(closing) {
    const open = this.#requests.get(closing.request_id);
    open?.card.element.remove();
    open?.place.replaceWith(open.card.close(closing));
    this.#requests.delete(closing.request_id);
  }

  /**
   * @param {Event} last
   * @param {string} ending
   */
  #end({ timestamp }, ending) {
    this.ending = ending;
    this.#working.remove();
    const seconds = Math.round(timestamp - this.#began);
    const duration = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
    this.#remark(seconds > 0 ? duration : null, this.#tokens);
  }
}

/** @type {(request: InputRequest, agent: string, respond: import("./cards/card.js").Respond) => Card} */
function cardFor(request, agent, respond) {
  if (request.kind === "permission") return permissionCard(request, agent, respond);
  return request.approval ? planCard(request, request.approval, respond) : questionCard(request, agent, respond);
}

/** @param {string} message */
function note(message) {
  return element("p", "note", icon("info"), element("span", "lines", message));
}

/**
 * @param {string} message
 * @param {boolean} isError
 */
function background(message, isError) {
  const name = element("span", "name", isError ? "Background work stopped" : "Background work ended");
  return disclosure("", [icon("info"), name, element("span", "gist", gist(message))], () => literal(message));
}

/** @param {string} message */
function failure(message) {
  const words = element("div", {}, element("b", {}, "The turn failed"), literal(message));
  return element("div", "failure", icon("alert"), words);
}
