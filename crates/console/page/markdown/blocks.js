// The block structure of the Markdown that agents write. There is no HTML in it: a tag is text.

/**
 * @typedef {{kind: "paragraph", text: string}
 *   | {kind: "heading", level: number, text: string}
 *   | {kind: "code", language: string, text: string}
 *   | {kind: "quote", blocks: Block[]}
 *   | {kind: "list", start: number | null, items: Block[][]}
 *   | {kind: "table", aligns: string[], rows: string[][]}
 *   | {kind: "rule"}} Shape
 * @typedef {Shape & {line: number, size: number, opening?: string}} Block
 *   `line` is its first, `size` counts its characters, and `opening` would begin its continuation if it were cut.
 * @typedef {{shape: Shape, end: number, opening?: string}} Found
 * @typedef {(lines: string[], at: number, depth: number) => Found | null} Reader
 */

/** Deeper quotes and lists are shown as they were written. */
const MAX_DEPTH = 8;
const MAX_COLUMNS = 32;

const INDENT = "    ";
const FENCE = /^( {0,3})(`{3,80}(?=[^`]*$)|~{3,80}) *(\S{0,40})/;
const HEADING = /^ {0,3}(#{1,6}) (.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})(?:[-*+]|(\d{1,9})[.)]) {1,4}/;

/**
 * @param {string[]} lines
 * @returns {Block[]}
 */
export function parse(lines, depth = 0) {
  const blocks = [];
  for (let line = 0; line < lines.length; ) {
    if (isBlank(lines[line])) {
      line += 1;
      continue;
    }
    const readers = depth < MAX_DEPTH ? [indented, fenced, heading, rule, quote, list, table] : [];
    /** @type {Found | null} */
    let found = null;
    for (const reader of readers) found ??= reader(lines, line, depth);
    const { shape, end, opening } = found ?? paragraph(lines, line);
    blocks.push({ ...shape, line, opening, size: lines.slice(line, end).reduce((sum, it) => sum + it.length + 1, 0) });
    line = end;
  }
  return blocks;
}

/** @type {Reader} */
function indented(lines, at) {
  if (!lines[at]?.startsWith(INDENT)) return null;
  const end = until(lines, at, (line) => !isBlank(line) && !line.startsWith(INDENT));
  const body = lines.slice(at, end).map((line) => line.slice(INDENT.length));
  return { shape: { kind: "code", language: "", text: body.join("\n").trimEnd() }, end, opening: INDENT };
}

/** @type {Reader} */
function fenced(lines, at) {
  const [, indent = "", fence, language = ""] = FENCE.exec(lines[at] ?? "") ?? [];
  if (!fence) return null;
  const closing = new RegExp(`^ {0,3}${fence}+\\s*$`);
  const close = until(lines, at + 1, (line) => closing.test(line));
  const body = lines.slice(at + 1, close).map((line) => line.slice(Math.min(indent.length, indentOf(line))));
  const opening = close === lines.length ? `${indent}${fence}${language}\n` : undefined;
  return { shape: { kind: "code", language, text: body.join("\n") }, end: close + 1, opening };
}

/** @type {Reader} */
function heading(lines, at) {
  const [, marks, text = ""] = HEADING.exec(lines[at] ?? "") ?? [];
  return marks ? { shape: { kind: "heading", level: marks.length, text }, end: at + 1 } : null;
}

/** @type {Reader} */
function rule(lines, at) {
  return RULE.test(lines[at] ?? "") ? { shape: { kind: "rule" }, end: at + 1 } : null;
}

/** @type {Reader} */
function quote(lines, at, depth) {
  const end = until(lines, at, (line) => !QUOTE.test(line));
  if (end === at) return null;
  const inside = lines.slice(at, end).map((line) => line.replace(QUOTE, ""));
  return { shape: { kind: "quote", blocks: parse(inside, depth + 1) }, end };
}

/** @type {Reader} */
function list(lines, at, depth) {
  const first = ITEM.exec(lines[at] ?? "");
  if (!first) return null;
  const items = [];
  let end = at;
  while (!RULE.test(lines[end] ?? "")) {
    const [marker, indent = "", number] = ITEM.exec(lines[end] ?? "") ?? [];
    if (!marker || !number !== !first[2]) break;
    const next = until(lines, end + 1, (line) => !isBlank(line) && indentOf(line) < indent.length + 2);
    const inside = lines
      .slice(end, next)
      .map((line, place) => line.slice(place === 0 ? marker.length : Math.min(marker.length, indentOf(line))));
    items.push(parse(inside, depth + 1));
    end = next;
  }
  return { shape: { kind: "list", start: first[2] ? Number(first[2]) : null, items }, end };
}

/** @type {Reader} */
function table(lines, at) {
  const aligns = alignments(lines, at);
  if (!aligns) return null;
  const end = until(lines, at + 2, (line) => !line.includes("|"));
  const rows = [lines[at] ?? "", ...lines.slice(at + 2, end)].map(cells);
  return { shape: { kind: "table", aligns, rows }, end, opening: `${lines[at]}\n${lines[at + 1]}\n` };
}

/** @type {(lines: string[], at: number) => Found} */
function paragraph(lines, at) {
  const starts = [FENCE, HEADING, RULE, QUOTE, ITEM];
  const end = until(
    lines,
    at + 1,
    (line, place) => isBlank(line) || starts.some((start) => start.test(line)) || alignments(lines, place) !== null,
  );
  return { shape: { kind: "paragraph", text: lines.slice(at, end).join("\n") }, end };
}

/**
 * How each column is aligned, if a table begins here.
 * @type {(lines: string[], at: number) => string[] | null}
 */
function alignments(lines, at) {
  const [head = "", divider = ""] = [lines[at], lines[at + 1]];
  if (!head.includes("|") || !divider.includes("|")) return null;
  const marks = cells(divider);
  const fits = marks.length <= MAX_COLUMNS && marks.length === cells(head).length;
  if (!fits || !marks.every((mark) => /^:?-+:?$/.test(mark))) return null;
  return marks.map((mark) => (!mark.endsWith(":") ? "left" : mark.startsWith(":") ? "center" : "right"));
}

/** @param {string} line */
function cells(line) {
  const inner = line.trim().replace(/^\||(?<!\\)\|$/g, "");
  return inner.split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
}

/** @type {(lines: string[], from: number, stops: (line: string, place: number) => boolean) => number} */
function until(lines, from, stops) {
  let place = from;
  while (place < lines.length && !stops(lines[place] ?? "", place)) place += 1;
  return place;
}

/** @param {string} line */
function indentOf(line) {
  return line.length - line.trimStart().length;
}

/** @param {string | undefined} line */
function isBlank(line) {
  return !line?.trim();
}
