// An app's logs, one container at a time, kept up to date.

/** @import { LogsView } from "./views.js" */
import { element, setText } from "../dom.js";
import { revealed } from "../literal.js";
import { Slot, panel, reading, sentences } from "./pieces.js";
import { poll } from "./poll.js";

/** How near to the end the reader must be for the log to follow it. */
const NEAR_PIXELS = 24;

export class Logs {
  #choices = new Slot(element("div", { className: "segments", role: "group", ariaLabel: "Service" }));
  #text = element("pre", { className: "log", tabIndex: 0, role: "region", ariaLabel: "Log", hidden: true });
  #state = element("span", "faint log-state");
  #remark = new Slot(element("div", "panel-body"));
  element = panel("Logs", this.#state, this.#choices.element, this.#text, this.#remark.element);
  /** @type {LogsView["logs"]} */
  #latest;
  #chosen = "";
  #isAtEnd = true;

  /** @param {string} lease */
  constructor(lease) {
    this.#text.onscroll = () => {
      const { scrollHeight, scrollTop, clientHeight } = this.#text;
      const wasAtEnd = this.#isAtEnd;
      this.#isAtEnd = scrollHeight - scrollTop - clientHeight <= NEAR_PIXELS;
      if (this.#isAtEnd !== wasAtEnd) this.#show();
    };
    // The first lines can come before the screen is shown.
    new ResizeObserver(() => this.#show()).observe(this.#text);
    this.#show();
    this.stop = poll(`apps/${lease}/logs`, (/** @type {LogsView} */ { logs }) => {
      this.#latest = logs;
      this.#show();
      return !logs?.logs && !logs?.problem;
    });
  }

  /** The oldest lines leave as new ones come, so the text stands still for a reader who has scrolled or selected. */
  get #isHeld() {
    const selection = getSelection();
    const isSelecting = selection?.isCollapsed === false && this.#text.contains(selection.anchorNode);
    return isSelecting || !this.#isAtEnd;
  }

  #show() {
    const { logs, problem } = this.#latest ?? {};
    const containers = Object.keys(logs ?? {});
    if (!containers.includes(this.#chosen)) this.#chosen = containers[0] ?? "";
    this.#choices.show([containers, this.#chosen], () => containers.map((name) => this.#choice(name, containers)));
    const text = logs?.[this.#chosen] ?? "";
    const isHeld = this.#isHeld;
    this.#text.hidden = text === "";
    if (!isHeld) {
      setText(this.#text, revealed(text));
      this.#text.scrollTop = this.#text.scrollHeight;
    }
    const isLive = Boolean(logs) && !problem && !isHeld;
    setText(this.#state, isLive ? "Live" : isHeld ? "Paused while you read" : "");
    this.#state.classList.toggle("live", isLive);
    this.#remark.show([problem, Boolean(logs), text === ""], () => {
      if (problem) return [sentences(problem, "lines faint")];
      return [logs ? text === "" && element("p", "faint", "There are no lines yet.") : reading()];
    });
  }

  /**
   * @param {string} container As `service/index`.
   * @param {string[]} all
   */
  #choice(container, all) {
    const service = container.replace(/\/\d+$/, "");
    const isAlone = !all.some((other) => other !== container && other.startsWith(`${service}/`));
    const onclick = () => {
      this.#chosen = container;
      this.#isAtEnd = true;
      getSelection()?.removeAllRanges();
      this.#show();
    };
    const ariaPressed = String(container === this.#chosen);
    return element("button", { type: "button", ariaPressed, onclick }, isAlone ? service : container);
  }
}
