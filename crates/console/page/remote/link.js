// Reading a pairing link.

/** @import { Link } from "./remote.js" */
import { fromBase64url } from "./bytes.js";

const SHAPE = /^(\d+)\.([\w-]{22})\.([\w-]{43})\.([\w-]{43})\.(https?:\/\/.+)$/;

/**
 * Throws an error whose message is for the person.
 * @param {string} text
 * @returns {Link}
 */
export function parseLink(text) {
  const fragment = text.replaceAll(/\s/g, "").split("#pair=")[1] ?? "";
  if (/^\d+\./.test(fragment) && !fragment.startsWith("1.")) {
    throw new Error("This link needs a newer console. Export it again.");
  }
  const [, , machine, machineKey, secret, address = ""] = SHAPE.exec(fragment) ?? [];
  if (!machine || !machineKey || !secret || !URL.canParse(address)) {
    throw new Error("This is not a whole pairing link. Copy all that the machine printed.");
  }
  const { origin, pathname } = new URL(address);
  const relay = origin + pathname.replace(/\/$/, "");
  return { relay, machine, machineKey: fromBase64url(machineKey), secret: fromBase64url(secret) };
}
