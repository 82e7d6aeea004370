// The lines of a diff: read from a unified one, or found by comparing two texts.

/**
 * @typedef {object} Line
 * @property {"kept" | "added" | "removed" | "gap" | "remark"} kind A gap stands for lines that are left out.
 * @property {string} text
 * @property {number} [number] In the new file, or in the old one if it was removed.
 */

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@/;
const CONTEXT = 3;
/** Comparing takes a cell for each pair of lines. Past this the diff is still right, but not the shortest. */
const MOST_CELLS = 1_000_000;

/** @param {string} diff */
export function readUnified(diff) {
  /** @type {Line[]} */
  const lines = [];
  /** The next line's number in each file. Null among the headers. @type {{before: number, after: number} | null} */
  let next = null;
  for (const line of split(diff)) {
    const hunk = HUNK.exec(line);
    const text = line.slice(1);
    if (hunk) {
      if (next) lines.push({ kind: "gap", text: "" });
      next = { before: Number(hunk[1]), after: Number(hunk[2]) };
    } else if (!next) {
      continue;
    } else if (line.startsWith("+")) {
      lines.push({ kind: "added", text, number: next.after++ });
    } else if (line.startsWith("-")) {
      lines.push({ kind: "removed", text, number: next.before++ });
    } else if (line.startsWith(" ")) {
      next.before += 1;
      lines.push({ kind: "kept", text, number: next.after++ });
    } else if (line !== "") {
      lines.push({ kind: "remark", text: line.replace(/^\\ /, "") });
    }
  }
  return lines;
}

/**
 * @param {string} oldText
 * @param {string} newText
 * @param {boolean} isWholeFile Otherwise the lines' numbers are not known.
 */
export function compare(oldText, newText, isWholeFile) {
  const before = split(oldText);
  const after = split(newText);
  const next = { before: 0, after: 0 };
  /** @type {Line[]} */
  const lines = steps(before, after).map((kind) => {
    if (kind !== "added") next.before += 1;
    if (kind !== "removed") next.after += 1;
    const [side, number] = kind === "removed" ? [before, next.before] : [after, next.after];
    return { kind, text: side[number - 1] ?? "", number: isWholeFile ? number : undefined };
  });
  const shown = aroundChanges(lines);
  if (oldText && newText && oldText.endsWith("\n") !== newText.endsWith("\n")) {
    shown.push({ kind: "remark", text: `The last newline is ${newText.endsWith("\n") ? "added" : "removed"}` });
  }
  return shown;
}

/**
 * How many items two sequences share at their start, and how many more at their end.
 * @param {ArrayLike<string>} one
 * @param {ArrayLike<string>} other
 */
export function sharedEnds(one, other) {
  const shorter = Math.min(one.length, other.length);
  let start = 0;
  let end = 0;
  while (start < shorter && one[start] === other[start]) start += 1;
  while (start + end < shorter && one[one.length - 1 - end] === other[other.length - 1 - end]) end += 1;
  return { start, end };
}

/**
 * The way from one list to the other that keeps their longest common subsequence.
 * @type {(before: string[], after: string[]) => Line["kind"][]}
 */
function steps(before, after) {
  const { start, end } = sharedEnds(before, after);
  const rows = before.length - start - end;
  const columns = after.length - start - end;
  const isSame = (/** @type {number} */ row, /** @type {number} */ column) =>
    before[start + row] === after[start + column];
  const isSmall = rows * columns <= MOST_CELLS;
  const table = new Uint16Array(isSmall ? (rows + 1) * (columns + 1) : 0);
  /** How many lines can be kept from here on. @type {(row: number, column: number) => number} */
  const common = (row, column) => table[row * (columns + 1) + column] ?? 0;
  for (let row = rows - 1; isSmall && row >= 0; row -= 1) {
    for (let column = columns - 1; column >= 0; column -= 1) {
      const skipping = Math.max(common(row + 1, column), common(row, column + 1));
      table[row * (columns + 1) + column] = isSame(row, column) ? common(row + 1, column + 1) + 1 : skipping;
    }
  }
  /** @type {Line["kind"][]} */
  const middle = [];
  for (let row = 0, column = 0; row < rows || column < columns;) {
    const hasBoth = row < rows && column < columns;
    const removes = column === columns || (hasBoth && common(row + 1, column) >= common(row, column + 1));
    const kind = hasBoth && isSame(row, column) ? "kept" : removes ? "removed" : "added";
    middle.push(kind);
    if (kind !== "added") row += 1;
    if (kind !== "removed") column += 1;
  }
  return [...Array(start).fill("kept"), ...middle, ...Array(end).fill("kept")];
}

/** @param {Line[]} lines */
function aroundChanges(lines) {
  /** @type {Line[]} */
  const shown = [];
  let last = -1;
  for (const [place, line] of lines.entries()) {
    if (lines.slice(Math.max(0, place - CONTEXT), place + CONTEXT + 1).every(({ kind }) => kind === "kept")) continue;
    if (shown.length > 0 && place > last + 1) shown.push({ kind: "gap", text: "" });
    shown.push(line);
    last = place;
  }
  return shown;
}

/** @param {string} text */
function split(text) {
  return text === "" ? [] : text.replace(/\n$/, "").split("\n");
}
