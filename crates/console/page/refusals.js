// The service words its refusals for a program, with the names of fields and routes. These are the same for a person.

/** @import { Refusal } from "./api.js" */
import { byteSize } from "./literal.js";

/** @type {Record<string, string>} */
const SENTENCES = {
  UNKNOWN_AGENT: "That agent is no longer installed. Choose another.",
  UNAUTHORIZED: "The service needs its token.",
  SESSION_NOT_FOUND: "This session was deleted, so nothing was sent.",
  SESSION_ALREADY_RUNNING: "This session is still working. Wait for it, or stop it.",
  PROMPT_NOT_QUEUED: "That prompt has left the queue. If its turn has begun, you can stop it.",
  PROMPT_WITHDRAWN: "This prompt had arrived, and was withdrawn since. Send it again to run it.",
  IDEMPOTENCY_KEY_REUSED: "An earlier form of this prompt had arrived. Send it again to run this one too.",
  REQUEST_NOT_PENDING: "This no longer waits for an answer.",
  TOO_MANY_TURNS: "Too many sessions are working at once. Wait for one, or stop it.",
  TOO_MANY_STREAMS: "Too many tabs and programs are following this service. Close one.",
  TOO_MANY_QUEUED_PROMPTS: "The queue is full. Wait for a turn to end, or withdraw a prompt.",
  ROUTE_NOT_FOUND: "This service cannot do that.",
};

/** @type {[RegExp, string][]} */
const PHRASES = [
  [/; send it only as `approval_key`$/, "; take it out and send again"],
  [/^`prompt`/, "the prompt"],
  [/^`model`/, "the model's name"],
  [/^`answers`/, "the answer"],
  [/^`attachments\[\d+\]\.name`/, "an attached file's name"],
  [/^`attachments\[\d+\]\.\w+`/, "an attached file"],
];

/** @param {Refusal} refusal */
export function sentenceFor({ code = "", message, details }) {
  if (code === "BODY_TOO_LARGE" && typeof details.limit === "number" && !details.attachment_limit) {
    return `That is longer than ${byteSize(details.limit)}. Put the text in a file, and attach it or name it.`;
  }
  if (code === "BODY_TOO_LARGE") return "That is too large to send. Put it in the working folder, and name it.";
  const plain = PHRASES.reduce((text, [field, phrase]) => text.replace(field, phrase), message);
  return SENTENCES[code] ?? `${plain.charAt(0).toUpperCase()}${plain.slice(1)}.`;
}
