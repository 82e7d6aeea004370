// The rows that show work: an agent's use of a tool, and a job that the service runs itself.

/** @import { JobFinished } from "./wire.js" */
import { disclosure, element, icon } from "./dom.js";
import { gist, literal, revealed, toolInput, withCode } from "./literal.js";
import { link } from "./markdown/render.js";

export class ToolUse {
  #mark = element("span", { className: "spinner", role: "img", ariaLabel: "Running" });
  #output = element("dl", "fields");

  /**
   * @param {string} name
   * @param {unknown} input
   */
  constructor(name, input) {
    const summary = [element("span", "name", revealed(name.slice(0, 200))), element("span", "gist", gist(input))];
    this.element = disclosure("", [this.#mark, ...summary], () => element("div", {}, toolInput(input), this.#output));
  }

  /**
   * @param {string} response
   * @param {boolean} isError
   */
  finish(response, isError) {
    this.#mark.replaceWith(isError ? mark("cross", "bad", "Failed") : mark("check", "good", "Done"));
    if (response) this.#output.append(element("dt", {}, "result"), element("dd", {}, literal(response)));
  }
}

export class Job {
  #mark = element("span", { className: "spinner", role: "img", ariaLabel: "Running" });
  #steps = element("ol", "steps");
  #message = element("div");
  #title = element("span", "name");
  #hasAsked = false;
  #isInSentences = false;
  hasFailed = false;

  /** @param {string} title */
  constructor(title) {
    this.#title.append(revealed(title));
    this.element = element("div", "job", element("p", "job-title", this.#mark, this.#title), this.#steps);
  }

  /** @param {string} message */
  progress(message) {
    this.#steps.append(element("li", {}, revealed(message)));
  }

  /**
   * Keeps a closed request among the steps, in its place.
   * @param {Node} place
   */
  hold(place) {
    this.#hasAsked = true;
    this.#steps.append(element("li", "held", place));
  }

  /** @param {JobFinished} outcome */
  finish({ status, message, links, data }) {
    // A job is named before anyone knows whether there is something to do. One that asked went on to start a lease.
    const isIdle = status === "succeeded" && data?.action === "unchanged" && !this.#hasAsked;
    const tone = isIdle ? "" : status === "succeeded" ? "good" : status === "failed" ? "bad" : "";
    this.#mark.replaceWith(mark(isIdle ? "info" : status === "succeeded" ? "check" : "cross", tone, status));
    if (isIdle) this.#title.textContent = "Nothing to change";
    const addresses = links.map((address) => element("p", "address", link(address) ?? revealed(address)));
    this.hasFailed = status === "failed";
    // The news that an app runs has no columns to keep, and need not have its address twice.
    this.#isInSentences = status === "succeeded" && links.length > 0 && !/\S {2}/.test(message);
    const lines = message.split("\n").filter((line) => !links.includes(line));
    const words = element("p", "lines", ...withCode(lines.join("\n").trim()));
    this.#message.append(this.#isInSentences ? words : literal(message));
    this.element.append(element("div", `outcome ${tone}`, this.#message, ...addresses));
  }

  /** @param {HTMLElement} reply The outcome again, in a better form. */
  retell(reply) {
    if (!this.#isInSentences) this.#message.replaceChildren(reply);
  }
}

/** @type {(name: import("./dom.js").IconName, tone: string, ariaLabel: string) => HTMLElement} */
function mark(name, tone, ariaLabel) {
  return element("span", { className: `mark ${tone}`, role: "img", ariaLabel }, icon(name));
}
