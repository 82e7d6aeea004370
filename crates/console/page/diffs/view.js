// One file's change, as a person reads it.

/** @import { Line } from "./lines.js" */
import { button, disclosure, element, icon } from "../dom.js";
import { count, literal, revealed } from "../literal.js";
import { sharedEnds } from "./lines.js";

/**
 * @typedef {object} Change
 * @property {string} path
 * @property {string} verb What happens to the file, unless it is only edited.
 * @property {string | null} [movedFrom]
 * @property {Line[] | null} lines Null if they are not known.
 */

const FIRST_LINES = 80;
const MORE_LINES = 1000;
const LONG_LINE = 2000;
const SIGNS = { added: "+", removed: "−", kept: "", gap: "⋯", remark: "" };

/**
 * @param {Change} change
 * @param {string} folder Paths inside it are shown from there.
 * @param {boolean} isOpen
 */
export function diffView({ path, verb, movedFrom, lines }, folder, isOpen) {
  const inside = (/** @type {string} */ whole) =>
    revealed(folder && whole.startsWith(`${folder}/`) ? whole.slice(folder.length + 1) : whole);
  const name = movedFrom ? `${inside(movedFrom)} → ${inside(path)}` : inside(path);
  const tally = (/** @type {"added" | "removed"} */ kind) => {
    const amount = lines?.filter((line) => line.kind === kind).length ?? 0;
    const properties = { className: `tally ${kind}`, role: "img", ariaLabel: `${count(amount, "line")} ${kind}` };
    return amount > 0 && element("span", properties, `${SIGNS[kind]}${amount.toLocaleString("en")}`);
  };
  const summary = [icon("file"), element("span", "path", name), verb && element("span", "verb", verb)];
  const view = disclosure("diff", [...summary, tally("added"), tally("removed")], () => body(lines), isOpen);
  view.ariaLabel = `Changes to ${name}`;
  return view;
}

/** @param {Line[] | null} lines */
function body(lines) {
  if (!lines)
    return element("p", "no-lines", "No lines to show: the file is too large, or its earlier text is unknown.");
  if (lines.length === 0) return element("p", "no-lines", "No line changes.");
  const shown = withoutSharedReturns(lines);
  const partners = pairUp(shown);
  const rows = element("div", "diff-lines");
  const widest = shown.reduce((most, { number = 0 }) => Math.max(most, number), 0);
  rows.style.setProperty("--digits", String(widest > 0 ? String(widest).length : 0));
  const more = button("", "text-button", () => showMore(MORE_LINES));
  /** @param {number} amount */
  const showMore = (amount) => {
    const from = rows.childElementCount;
    rows.append(...shown.slice(from, from + amount).map((line) => row(line, partners.get(line))));
    more.textContent = `Show more (${count(shown.length - rows.childElementCount, "line")} left)`;
    more.hidden = rows.childElementCount === shown.length;
  };
  showMore(FIRST_LINES);
  return element("div", {}, rows, more);
}

/**
 * A carriage return is worth showing only where lines differ in having one.
 * @param {Line[]} lines
 */
function withoutSharedReturns(lines) {
  const isText = (/** @type {Line | undefined} */ line) => line?.kind !== "gap" && line?.kind !== "remark";
  // A remark follows a last line that has no line ending at all.
  const ended = lines.filter((line, place) => isText(line) && lines[place + 1]?.kind !== "remark");
  if (!ended.every(({ text }) => text.endsWith("\r"))) return lines;
  return lines.map((line) => ({ ...line, text: line.text.replace(/\r$/, "") }));
}

/**
 * Where some lines give way to as many others, each is most likely the old or the new form of its counterpart.
 * @param {Line[]} lines
 */
function pairUp(lines) {
  /** @type {Map<Line, string>} */
  const partners = new Map();
  /** @type {(from: number, kind: string) => number} */
  const endOfRun = (from, kind) => {
    let end = from;
    while (lines[end]?.kind === kind) end += 1;
    return end;
  };
  for (let start = 0; start < lines.length;) {
    const middle = endOfRun(start, "removed");
    const end = endOfRun(middle, "added");
    for (let offset = 0; end - middle === middle - start && start + offset < middle; offset += 1) {
      const [removed, added] = [lines[start + offset], lines[middle + offset]];
      if (removed && added) partners.set(removed, added.text).set(added, removed.text);
    }
    start = Math.max(end, start + 1);
  }
  return partners;
}

/** @type {(line: Line, partner: string | undefined) => HTMLElement} */
function row({ kind, text, number }, partner) {
  const tag = kind === "added" ? "ins" : kind === "removed" ? "del" : "span";
  const words = text.length > LONG_LINE ? [literal(text, LONG_LINE)] : marked(text, partner);
  const margin = [element("span", "number", number?.toString()), element("span", "sign", SIGNS[kind])];
  return element("div", `diff-line ${kind}`, ...margin, element(tag, "text", ...words));
}

/**
 * Marks the words in which a line differs from its counterpart, if the two have anything in common.
 * @type {(text: string, partner: string | undefined) => (string | HTMLElement)[]}
 */
function marked(text, partner) {
  if (partner === undefined || partner.length > LONG_LINE) return [revealed(text)];
  const wordsOf = (/** @type {string} */ line) => line.match(/[\p{L}\p{M}\p{N}]+|[^]/gu) ?? [];
  const words = wordsOf(text);
  const { start, end } = sharedEnds(words, wordsOf(partner));
  const stop = words.length - end;
  const [head = "", middle = "", tail = ""] = [words.slice(0, start), words.slice(start, stop), words.slice(stop)].map(
    (part) => revealed(part.join("")),
  );
  return middle && (head + tail).trim() ? [head, element("mark", {}, middle), tail] : [revealed(text)];
}
