// Text that must be read exactly as it is: commands, tools' input and output, plans.

import { button, element } from "./dom.js";

const PAGE = 20_000;
const GISTS = ["command", "file_path", "path", "file", "pattern", "query", "url", "description", "title"];
/** What takes no room or reorders its neighbours, so that a command could read as another. */
const UNSEEN = /(?![\t\n]|\r\n)[\p{Cc}\p{Cf}\u2028\u2029]/gu;

/** @param {string} text */
export function revealed(text) {
  return text.replace(UNSEEN, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/**
 * purser's own sentences, in which backticks mark code. The rest may be a stranger's, and stays text.
 * @param {string} text
 */
export function withCode(text) {
  const pieces = revealed(text).split(/`([^`\n]+)`/);
  return pieces.map((piece, place) => (place % 2 ? element("code", {}, piece) : piece));
}

/**
 * Long text comes a page at a time, and says how much is left.
 * @param {string} text
 */
export function literal(text, firstPage = PAGE) {
  const block = element("pre");
  const more = button("", "text-button", () => showPage(PAGE));
  let shown = 0;
  /** @param {number} length */
  function showPage(length) {
    block.append(revealed(text.slice(shown, (shown += length))));
    more.textContent = `Show more (${(text.length - shown).toLocaleString("en")} characters left)`;
    more.hidden = shown >= text.length;
  }
  showPage(firstPage);
  return element("div", "literal", block, more);
}

/**
 * All of a tool's input. Strings keep their lines, which JSON would escape.
 * @param {unknown} input
 */
export function toolInput(input) {
  const list = element("dl", "fields");
  for (const [name, value] of isRecord(input) ? Object.entries(input) : [["input", input]]) {
    if (value === null || value === undefined) continue;
    const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
    list.append(element("dt", {}, revealed(String(name))), element("dd", {}, literal(text)));
  }
  return list;
}

/**
 * The part of a tool's input that says most, for a line of its own.
 * @param {unknown} input
 */
export function gist(input) {
  const telling = isRecord(input) ? GISTS.map((name) => input[name]).find((it) => typeof it === "string") : input;
  return typeof telling === "string" ? revealed(telling.slice(0, 200)) : "";
}

/**
 * @param {number} amount
 * @param {string} noun
 */
export function count(amount, noun) {
  return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
export function byteSize(bytes) {
  if (bytes < 1024) return count(bytes, "byte");
  const [amount, unit] = bytes < 1 << 20 ? [bytes / 1024, "KiB"] : [bytes / (1 << 20), "MiB"];
  return `${amount.toLocaleString("en", { maximumFractionDigits: amount < 10 ? 1 : 0 })} ${unit}`;
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export function isRecord(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
