// Asking for a view again and again. The service answers every tab from the same readings.

import * as api from "../api.js";

const SOON_MS = 500;
const LATER_MS = 2000;

/** @type {Set<{ask(): void}>} */
const running = new Set();

/** Asks for every view that is shown, without waiting for its time. */
export function refreshViews() {
  for (const poll of running) poll.ask();
}

document.addEventListener("visibilitychange", refreshViews);

/**
 * Rests while the tab is out of sight, so that the service then asks the network nothing.
 * @template View
 * @param {string} path
 * @param {(view: View) => boolean} show Gives whether to ask again soon.
 * @param {(error: unknown) => void} fail
 * @returns {() => void} Stops it.
 */
export function poll(path, show, fail = () => {}) {
  let timer = 0;
  let isBusy = false;
  const own = { ask };
  async function ask() {
    clearTimeout(timer);
    if (isBusy || document.hidden) return;
    isBusy = true;
    const outcome = await api.read(`/views/${path}`).then(
      (view) => ({ view }),
      (error) => ({ error }),
    );
    isBusy = false;
    if (!running.has(own)) return;
    if ("error" in outcome) fail(outcome.error);
    timer = setTimeout(ask, "view" in outcome && show(outcome.view) ? SOON_MS : LATER_MS);
  }
  running.add(own);
  ask();
  return () => {
    running.delete(own);
    clearTimeout(timer);
  };
}
