// The changes that an agent asks leave to make. Until they are made, only its tool's own input says what they are.

/** @import { Change } from "./view.js" */
import { isRecord } from "../literal.js";
import { compare, readUnified } from "./lines.js";

/**
 * Nothing, unless the tool is one for editing and its input is understood. `rest` is what the changes do not show.
 * @param {string} tool
 * @param {unknown} input
 * @returns {{changes: Change[], rest: Record<string, unknown>} | null}
 */
export function proposedChanges(tool, input) {
  if (!isRecord(input)) return null;
  if (tool === "Edit") {
    const { file_path: path, old_string: before, new_string: after, replace_all, ...rest } = input;
    if (typeof path !== "string" || typeof before !== "string" || typeof after !== "string") return null;
    return { changes: [{ path, verb: replace_all ? "every match" : "", lines: compare(before, after, false) }], rest };
  }
  if (tool === "Write") {
    const { file_path: path, content, ...rest } = input;
    if (typeof path !== "string" || typeof content !== "string") return null;
    return { changes: [{ path, verb: "whole file", lines: compare("", content, true) }], rest };
  }
  if (tool === "apply_patch") {
    const { changes, ...rest } = input;
    return allOf(changes, ofCodex, rest);
  }
  // An ACP agent's other fields are the same change in its own terms.
  return tool === "edit" ? allOf(input.content, ofAcp, {}) : null;
}

/**
 * @param {unknown} parts
 * @param {(part: Record<string, unknown>) => Change | null} read
 * @param {Record<string, unknown>} rest
 */
function allOf(parts, read, rest) {
  if (!Array.isArray(parts) || parts.length === 0) return null;
  const changes = parts.flatMap((part) => (isRecord(part) && read(part)) || []);
  return changes.length === parts.length ? { changes, rest } : null;
}

/** @type {(part: Record<string, unknown>) => Change | null} */
function ofCodex({ path, kind, diff }) {
  if (typeof path !== "string" || typeof diff !== "string" || !isRecord(kind)) return null;
  if (kind.type === "add") return { path, verb: "whole file", lines: compare("", diff, true) };
  if (kind.type === "delete") return { path, verb: "deleted", lines: compare(diff, "", true) };
  const lines = readUnified(diff);
  if (typeof kind.move_path === "string") return { path: kind.move_path, movedFrom: path, verb: "moved", lines };
  return lines.length > 0 ? { path, verb: "", lines } : null;
}

/** @type {(part: Record<string, unknown>) => Change | null} */
function ofAcp({ type, path, oldText, newText }) {
  const before = oldText ?? "";
  if (type !== "diff" || typeof path !== "string" || typeof before !== "string") return null;
  if (typeof newText !== "string") return null;
  return { path, verb: before ? "" : "whole file", lines: compare(before, newText, true) };
}
