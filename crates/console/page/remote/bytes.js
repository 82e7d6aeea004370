// Bytes, and the digest that names a card.

/** @import { Bytes } from "./remote.js" */
/** @import { QuestionRequest } from "../wire.js" */

export const EMPTY = new Uint8Array();

/** @type {(text: string) => Bytes} */
export const utf8 = (text) => new TextEncoder().encode(text);

/** @param {Bytes} bytes */
export const parseJson = (bytes) => JSON.parse(new TextDecoder().decode(bytes));

/** @type {(bytes: Bytes) => Promise<Bytes>} */
export const sha256 = async (bytes) => new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));

/** @param {Bytes[]} parts */
export function join(...parts) {
  const whole = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  parts.reduce((at, part) => (whole.set(part, at), at + part.length), 0);
  return whole;
}

/** @type {(text: string) => Bytes} */
export const fromBase64url = (text) =>
  Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (letter) => letter.charCodeAt(0));

/** @param {Bytes} bytes */
function toBase64url(bytes) {
  return btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
}

/**
 * Of all that the card shows, so that the machine approves this plan and no other.
 * @param {QuestionRequest} request
 */
export async function cardDigest({ request_id, message, questions, approval }) {
  /** @type {(key: string, value: unknown) => unknown} */
  const sorted = (_, value) =>
    value && typeof value === "object" && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)))
      : value;
  return toBase64url(await sha256(utf8(JSON.stringify([request_id, message, questions, approval], sorted))));
}
