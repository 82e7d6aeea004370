// One turn, built from its events alone: a replay after a reload gives the same page.

/** @import { AttachmentLabel, Closing, Event, FileEdit, InputRequest, Reply } from "./wire.js" */
/** @import { Card } from "./cards/card.js" */
import { permissionCard } from "./cards/permission.js";
import { planCard } from "./cards/plan.js";
import { questionCard } from "./cards/question.js";
import { chipWords } from "./composer/attachments.js";
import { readUnified } from "./diffs/lines.js";
import { diffView } from "./diffs/view.js";
import { disclosure, element, icon } from "./dom.js";
import { count, gist, literal, revealed } from "./literal.js";
import { Prose } from "./markdown/prose.js";
import { Job, ToolUse } from "./work.js";

/** @type {Record<string, string>} */
export const MODES = { accept_edits: "edits allowed", allow_all: "all tools allowed" };
/** @type {Record<string, string>} */
const INTERRUPTIONS = {
  agent: "The agent stopped its own turn.",
  shutdown: "Stopped, because the service was shut down.",
  crash: "Stopped, because the service ended unexpectedly.",
};
const LONG_PROMPT = 4000;
const EDIT_VERBS = { created: "new", modified: "", deleted: "deleted" };
/** A turn's later diffs begin closed, so that a sweeping edit leaves the page small. */
const OPEN_DIFFS = 8;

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
  #edits = 0;
  /** @type {Set<string>} */
  #editedFiles = new Set();
  #hasGoneOn = false;
  #began;
  #respond;

  /**
   * @param {Event & {type: "init"}} init
   * @param {string} folder The working folder of the turn before, until this one names its own.
   * @param {(request: string, reply: Reply) => Promise<unknown>} respond
   */
  constructor({ agent, timestamp }, folder, respond) {
    this.agent = agent;
    this.folder = folder;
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
      case "thread_start": {
        const { cwd = this.folder } = event;
        const move = this.folder && cwd !== this.folder ? `now in ${revealed(cwd)}` : null;
        this.folder = cwd;
        return this.#remark(event.model, MODES[event.permission_mode], move);
      }
      case "user_prompt_submit":
        return this.element.prepend(promptBubble(event.prompt, event.attachments ?? []));
      case "handover":
        return this.#remark(`given ${count(event.turns, "earlier turn")}`);
      case "text_delta":
        return this.#write(event.type, event.text);
      case "thinking":
        return this.#write(event.type, event.thinking);
      case "pre_tool_use":
        return this.#begin(this.#tools, event.tool_use_id, new ToolUse(event.tool_name, event.tool_input));
      case "file_edit":
        return this.#showEdit(event);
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

  /** @param {FileEdit} edit */
  #showEdit({ path, moved_from: movedFrom, change, diff }) {
    const verb = movedFrom ? "moved" : EDIT_VERBS[change];
    const isOpen = this.#edits < OPEN_DIFFS && change !== "deleted";
    this.#edits += 1;
    this.#editedFiles.add(path);
    this.#add(
      diffView({ path, movedFrom, verb, lines: diff === null ? null : readUnified(diff) }, this.folder, isOpen),
    );
  }

  /** @param {InputRequest} request */
  #ask(request) {
    const card = cardFor(request, this, (reply) => this.#respond(request.request_id, reply));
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
    const edited = this.#editedFiles.size > 0 ? `${count(this.#editedFiles.size, "file")} changed` : null;
    this.#remark(edited, seconds > 0 ? duration : null, this.#tokens);
  }
}

/** @type {(request: InputRequest, turn: Turn, respond: import("./cards/card.js").Respond) => Card} */
function cardFor(request, { agent, folder }, respond) {
  if (request.kind === "permission") return permissionCard(request, agent, folder, respond);
  return request.approval ? planCard(request, request.approval, respond) : questionCard(request, agent, respond);
}

/** @type {(prompt: string, attachments: AttachmentLabel[]) => HTMLElement} */
function promptBubble(prompt, attachments) {
  const words = prompt.length > LONG_PROMPT ? literal(prompt) : prompt;
  const chips = attachments.map(({ name, bytes }) =>
    element("li", "chip", icon("file"), ...chipWords(revealed(name), bytes)),
  );
  const files = chips.length > 0 && element("ul", { className: "chips", ariaLabel: "Attached files" }, ...chips);
  return element("div", "prompt lines", element("span", "unseen", "You: "), words, files);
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
