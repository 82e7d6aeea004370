// Keeps the end of the conversation in sight, unless the reader has gone back to something.

import { find } from "./dom.js";

const NEAR = 24;

export class Scroller {
  #pane = find("scroller", HTMLElement);
  #latest = find("latest", HTMLButtonElement);
  #review = find("review", HTMLButtonElement);
  #isFollowing = true;
  #lastTop = 0;
  /** The request that has waited longest. @type {HTMLElement | undefined} */
  #card;

  constructor() {
    this.#pane.onscroll = () => this.#adjust(false);
    const sizes = new ResizeObserver(() => this.#adjust(true));
    for (const watched of [this.#pane, find("conversation", HTMLElement)]) sizes.observe(watched);
    this.#latest.onclick = () => {
      this.follow();
      this.#pane.focus();
    };
    this.#review.onclick = () => {
      this.#card?.scrollIntoView({ block: "start" });
      this.#card?.focus({ preventScroll: true });
    };
    // What a person opens should unfold downwards, and not push itself out of sight.
    this.#pane.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("summary, .text-button")) this.#isFollowing = false;
    });
  }

  follow() {
    this.#isFollowing = true;
    this.#lastTop = 0;
    this.#adjust(true);
  }

  /** @param {HTMLElement | undefined} card */
  waitFor(card) {
    if (card === this.#card) return;
    const isAnswered = !card && this.#card;
    this.#card = card;
    if (isAnswered) this.follow();
    else this.#adjust(true);
  }

  /** @param {boolean} hasGrown */
  #adjust(hasGrown) {
    const pane = this.#pane;
    const isAtEnd = () => pane.scrollHeight - pane.scrollTop - pane.clientHeight < NEAR;
    if (isAtEnd()) this.#isFollowing = true;
    else if (!hasGrown && pane.scrollTop < this.#lastTop) this.#isFollowing = false;
    if (hasGrown && this.#isFollowing) {
      pane.scrollTop = pane.scrollHeight;
      // A card that is taller than the window is read from its top, not from its buttons.
      if (this.#card && !this.#card.contains(document.activeElement) && this.#topOf(this.#card) < 0) {
        this.#card.scrollIntoView({ block: "start" });
        this.#isFollowing = false;
      }
    }
    this.#lastTop = pane.scrollTop;
    this.#review.hidden = !this.#card || this.#topOf(this.#card) < pane.clientHeight - NEAR;
    this.#latest.hidden = isAtEnd() || this.#isFollowing || this.#card !== undefined;
  }

  /** @param {HTMLElement} card */
  #topOf(card) {
    return card.getBoundingClientRect().top - this.#pane.getBoundingClientRect().top;
  }
}
