// Markdown that arrives a piece at a time. The work for a piece does not grow with the text before it.

/** @import { Block } from "./blocks.js" */
import { button, element } from "../dom.js";
import { parse } from "./blocks.js";
import { render } from "./render.js";

/** The most characters that are parsed at once. A longer block is continued in another. */
const PIECE = 8192;
/** How many characters are on the page until the reader asks for more. */
const WINDOW = 100_000;

export class Prose {
  #earlier = button("Show earlier text", "text-button", () => this.#widen());
  element = element("div", "prose", this.#earlier);
  /** The text that more text could still give another shape. */
  #open = "";
  /** @type {HTMLElement[]} */
  #openElements = [];
  /** @type {Block[]} */
  #settled = [];
  /** The settled blocks that are on the page, by their place. @type {Map<number, HTMLElement>} */
  #shown = new Map();
  #window = WINDOW;

  /** @param {string} text */
  append(text) {
    this.#open += text;
  }

  paint() {
    const open = this.#settle();
    for (const stale of this.#openElements) stale.remove();
    this.#showSettled();
    this.#openElements = open.map(render);
    this.element.append(...this.#openElements);
  }

  /** Settles all that it can, and gives the blocks that are still open. */
  #settle() {
    this.#open = this.#open.replaceAll("\r\n", "\n");
    for (;;) {
      const isAll = this.#open.length <= PIECE;
      const piece = isAll ? this.#open : firstPiece(this.#open);
      const lines = piece.replace(/\n$/, "").split("\n");
      const blocks = parse(lines);
      // A half-written line can still join the block before it, as `2` does once it is `2. `.
      const open = blocks.splice(isAll ? -2 : -1);
      if (blocks.length > 0) {
        this.#open = this.#open.slice(lines.slice(0, open[0]?.line).join("\n").length + 1);
        this.#settled.push(...blocks);
      } else if (!isAll) {
        const opening = open[0]?.opening ?? "";
        // An opening is either whole lines, or the indent that a line loses by being cut.
        const isNeeded = opening.endsWith("\n") ? opening.length < PIECE / 4 : !piece.endsWith("\n");
        this.#open = (isNeeded ? opening : "") + this.#open.slice(piece.length);
        this.#settled.push(...open);
      }
      if (isAll) return open;
    }
  }

  #showSettled() {
    let first = this.#settled.length;
    for (let size = 0; first > 0 && size < this.#window; ) size += this.#settled[--first]?.size ?? 0;
    for (const [place, shown] of this.#shown) {
      if (place >= first) continue;
      shown.remove();
      this.#shown.delete(place);
    }
    /** @type {HTMLElement} */
    let previous = this.#earlier;
    for (const [offset, block] of this.#settled.slice(first).entries()) {
      const shown = this.#shown.get(first + offset) ?? render(block);
      if (block.size > PIECE / 2) shown.classList.add("bulky");
      if (!shown.parentNode) previous.after(shown);
      this.#shown.set(first + offset, (previous = shown));
    }
    this.#earlier.hidden = first === 0;
  }

  #widen() {
    this.#window += WINDOW;
    this.paint();
  }
}

/**
 * Ends after a line if it can, or else after a word, and never inside a character.
 * @param {string} text
 */
function firstPiece(text) {
  const most = text.slice(0, PIECE);
  const end = [most.lastIndexOf("\n"), most.lastIndexOf(" ")].find((place) => place >= PIECE / 2);
  return end ? most.slice(0, end + 1) : most.replace(/[\ud800-\udbff]$/, "");
}
