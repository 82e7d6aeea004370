// What the three screens are built from.

/** @import { Child } from "../dom.js" */
/** @import { App, Phase } from "./views.js" */
import { element, icon } from "../dom.js";
import { revealed, withCode } from "../literal.js";
import { link } from "../markdown/render.js";

/** A state that was learnt longer ago than this is not shown as the present one. */
const STATE_LASTS_MS = 5 * 60_000;
/** @type {Record<Phase, [string, string]>} */
const STATES = {
  pending: ["Pending", "busy"],
  unasked: ["Checking", "quiet"],
  unknown: ["Unknown", "warn"],
  changing: ["Starting", "busy"],
  running: ["Running", "good"],
  down: ["Down", "bad"],
  ended: ["Ended", "quiet"],
  lost: ["Closed", "bad"],
};

/** A part of a screen that is built anew only when its facts change, so that a selection and the focus stay. */
export class Slot {
  #facts = "";

  /** @param {HTMLElement} holder */
  constructor(holder = element("div")) {
    this.element = holder;
  }

  /**
   * @param {unknown} facts All that `build` depends on.
   * @param {() => Child[]} build
   */
  show(facts, build) {
    const text = JSON.stringify([facts]);
    if (text === this.#facts) return;
    this.#facts = text;
    const controls = () => [...this.element.querySelectorAll("a, button, summary")];
    const label = (/** @type {Element} */ control) => control.ariaLabel ?? control.textContent;
    const focused = controls().find((control) => control === document.activeElement);
    const wasOpen = this.element.querySelector("details")?.open;
    this.element.replaceChildren(...build().flatMap((child) => child || []));
    if (wasOpen) this.element.querySelector("details")?.toggleAttribute("open", true);
    const again = focused && controls().find((control) => label(control) === label(focused));
    if (again instanceof HTMLElement) again.focus({ preventScroll: true });
  }
}

/**
 * @param {string} heading
 * @param {Child} action Stands beside the heading.
 * @param {Child[]} children
 */
export function panel(heading, action, ...children) {
  const header = element("header", {}, element("h2", {}, heading), action);
  return element("section", { className: "panel", ariaLabel: heading }, header, ...children);
}

/**
 * @param {string} label
 * @param {string} ariaLabel The label, and what it acts on.
 * @param {() => void} onclick
 */
export function smallButton(label, ariaLabel, onclick) {
  return element("button", { type: "button", className: "button small", ariaLabel, onclick }, label);
}

/** @param {App} app */
export const addressOfApp = ({ leaseUuid }) => `#app=${leaseUuid}`;

/** @param {App} app */
export const nameOf = ({ name, leaseUuid }) => name ?? `Lease …${leaseUuid.slice(-8)}`;

/** @param {App} app */
export const isOpen = ({ phase }) => phase !== "ended" && phase !== "lost";

/**
 * What names just this lease in a command.
 * @param {App} app
 */
export const argumentFor = (app) => (app.name && isOpen(app) && !app.hasTwin ? app.name : app.leaseUuid);

/**
 * @param {App} app
 * @param {string} now
 * @returns {Phase}
 */
export function phaseOf({ phase, checkedAt }, now) {
  return checkedAt && Date.parse(now) - Date.parse(checkedAt) > STATE_LASTS_MS ? "unasked" : phase;
}

/** @param {Phase} phase */
export function stateMark(phase) {
  const [word, tone] = STATES[phase];
  return element("span", `app-state ${tone}`, word);
}

/**
 * A simulated app's address leads nowhere, so it is no link.
 * @param {string} url
 * @param {boolean} isSimulated
 */
export function webAddress(url, isSimulated) {
  const shown = (!isSimulated && link(url)) || element("span", { title: revealed(url) });
  shown.textContent = revealed(url.replace(/^https:\/\/|\/$/g, ""));
  shown.className = "web-address";
  return shown;
}

/**
 * purser's sentences, with their times, which are in UTC, in the reader's zone.
 * @param {string} text
 */
export function sentences(text, className = "lines") {
  const local = text.replace(/\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g, (moment) => minute(moment));
  return element("p", className, ...withCode(local.charAt(0).toUpperCase() + local.slice(1)));
}

/**
 * @param {"good" | "warn" | "bad" | "quiet"} tone
 * @param {Child[]} words
 * @param {Child[]} actions
 */
export function callout(tone, words, ...actions) {
  const mark = icon(tone === "good" ? "check" : tone === "quiet" ? "info" : "alert");
  const buttons = actions.some(Boolean) && element("div", "actions", ...actions);
  return element("div", `callout ${tone}`, mark, element("div", "callout-words", ...words), buttons);
}

/** @param {string} what */
export function reading(what = "Reading") {
  return element("p", "faint reading", element("span", "spinner"), what);
}

/** @param {string | number} moment */
export function day(moment) {
  return new Date(moment).toLocaleDateString("en-GB", { day: "numeric", month: "long", year: "numeric" });
}

/** @param {string | number} moment */
export function minute(moment) {
  const clock = /** @type {const} */ ({ hour: "2-digit", minute: "2-digit" });
  return new Date(moment).toLocaleString("en-GB", { day: "numeric", month: "short", ...clock });
}

/**
 * @param {string} moment
 * @param {string} now
 */
export function ago(moment, now) {
  const minutes = Math.floor((Date.parse(now) - Date.parse(moment)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / (24 * 60))} days ago`;
}

/**
 * @param {App} app
 * @param {string} now
 */
export function lastBackup({ backup, phase }, now) {
  if (backup === undefined) return phase === "pending" ? "None" : "Checking";
  if (backup === null) return "None";
  if (backup.lastGood) return ago(backup.lastGood, now);
  return backup.state === "unknown" ? "Unknown" : "None yet";
}

/** @param {App} app */
export const hasBackupTrouble = ({ backup }) => backup?.state === "late" || backup?.state === "failed";
