// What all requests for an answer share.

/** @import { Closing, Reply } from "../wire.js" */
import { Refusal, explain } from "../api.js";
import { element, ignoreDoubleClicks } from "../dom.js";

/**
 * @typedef {(reply: Reply) => Promise<unknown>} Respond
 * @typedef {object} Card
 * @property {HTMLElement} element
 * @property {(closing: Closing) => HTMLElement} close Gives what stays in the conversation.
 */

/** A click that was meant for whatever was here a moment ago must not answer. */
const ARMING_MS = 600;

/**
 * A card takes the focus only when it is asked to, and then as a whole: no stray key can press one of its buttons.
 * @param {string} className
 * @param {string} ariaLabel
 * @param {import("../dom.js").Child[]} children
 */
export function frame(className, ariaLabel, ...children) {
  return element("section", { className: `card ${className}`, ariaLabel, tabIndex: -1 }, ...children);
}

/** A card's buttons, and what went wrong with the last press. */
export class Controls {
  #problem = element("p", { className: "problem", role: "alert" });
  #buttons = element("fieldset", { className: "actions", disabled: true });
  #below = element("p", { className: "below", ariaHidden: "true", hidden: true });
  /** Where the buttons would be if they did not stay in sight. */
  #end = element("div", "card-end");
  elements = [element("div", "controls", this.#below, this.#problem, this.#buttons), this.#end];
  #respond;

  /**
   * @param {Respond} respond
   * @param {string} below What to say while the card's end is out of sight.
   */
  constructor(respond, below = "More below") {
    this.#respond = respond;
    this.#below.append(below);
    new IntersectionObserver((entries) => (this.#below.hidden = entries.at(-1)?.isIntersecting ?? true)).observe(
      this.#end,
    );
    ignoreDoubleClicks(this.#buttons);
    new IntersectionObserver((entries, observer) => {
      if (!entries.some((entry) => entry.boundingClientRect.height > 0)) return;
      observer.disconnect();
      setTimeout(() => (this.#buttons.disabled = false), ARMING_MS);
    }).observe(this.#buttons);
  }

  /** @param {HTMLElement[]} buttons */
  add(...buttons) {
    this.#buttons.append(...buttons);
  }

  /** @param {string} problem */
  complain(problem) {
    this.#problem.textContent = problem;
  }

  /**
   * The card stays busy after a success, until the stream closes it.
   * @param {Reply} reply
   * @param {(error: unknown) => string} describe
   */
  async send(reply, describe = explain) {
    if (this.#buttons.ariaBusy || this.#buttons.disabled) return;
    this.#buttons.ariaBusy = "true";
    this.complain("");
    try {
      await this.#respond(reply);
    } catch (error) {
      // It was answered already, perhaps by a press whose reply was lost. The stream says how.
      if (error instanceof Refusal && error.code === "REQUEST_NOT_PENDING") return;
      this.#buttons.ariaBusy = null;
      this.complain(describe(error));
    }
  }
}
