// The service's routes. Streams use `fetch`, because `EventSource` cannot send a token.

/** @import { Capabilities, Event, Listed, Order, Queued, Reply, Snapshot } from "./wire.js" */
import { sentenceFor } from "./refusals.js";
import { recall } from "./tab.js";

const READ_PATIENCE_MS = 20_000;
/** A prompt can bring megabytes of attachments. */
const PROMPT_PATIENCE_MS = 180_000;

/**
 * Carries one request to the service. It rejects if no answer came, and a stream is its response's body.
 * @typedef {(path: string, request: {method: string, headers: Headers, body?: string, signal?: AbortSignal}) =>
 *   Promise<Response>} Transport
 */

/** Every request and every stream goes through this. @type {Transport} */
let transport = (path, request) => fetch(path, request);

/** @param {Transport} other */
export function useTransport(other) {
  transport = other;
}

/** The service answered, and said no. Any other failure means that it did not answer. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{code?: string, message?: string, details?: Record<string, unknown>} | undefined} error
   */
  constructor(status, error) {
    super(error?.message ?? `the service answered with status ${status}`);
    this.status = status;
    this.code = error?.code;
    this.details = error?.details ?? {};
  }
}

/**
 * A failed request, as a sentence.
 * @param {unknown} error
 */
export function explain(error) {
  if (!(error instanceof Refusal)) return "The service did not answer. Check that it is running, then try again.";
  return sentenceFor(error);
}

/** @returns {Promise<Capabilities>} */
export const capabilities = () => read("/capabilities");

/** @type {(limit: number) => Promise<Listed[]>} */
export const sessions = async (limit) => (await read(`/sessions?limit=${limit}&waiting_first=true`)).sessions;

/** @type {(id: string) => Promise<Snapshot>} */
export const snapshot = (id) => read(pathOf(id));

/** @type {(order: Order) => Promise<{queued?: boolean}>} */
export const execute = async (order) =>
  (await send("POST", "/execute", { body: order, signal: AbortSignal.timeout(PROMPT_PATIENCE_MS) })).json();

/** @type {(id: string) => Promise<Queued[]>} */
export const queue = async (id) => (await read(`${pathOf(id)}/queue`)).queue;

/** @type {(id: string, turn: string) => Promise<Response>} */
export const withdraw = (id, turn) => send("DELETE", `${pathOf(id)}/queue/${encodeURIComponent(turn)}`);

/** @type {(id: string, request_id: string, reply: Reply) => Promise<Response>} */
export const respond = (id, request_id, reply) =>
  send("POST", `${pathOf(id)}/respond`, { body: { request_id, ...reply } });

/** @param {string} id */
export const interrupt = (id) => send("POST", `${pathOf(id)}/interrupt`);

/** @param {string} id */
export const remove = (id) => send("DELETE", pathOf(id));

/**
 * A session's events after the one with the id `after`, as many at a time as have arrived. A cut frame is dropped.
 * @param {string} id
 * @param {number} after
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Event[]>}
 */
export async function* events(id, after, signal) {
  const response = await send("GET", `${pathOf(id)}/stream?follow=true&after=${after}`, { signal });
  const reader = response.body?.getReader();
  const decoder = new TextDecoder();
  let [unfinished, data] = ["", ""];
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    const lines = decoder.decode(chunk.value, { stream: true }).split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    const batch = [];
    for (const line of lines) {
      if (line.startsWith("data:")) data = line.slice("data:".length);
      if (line !== "" || data === "") continue;
      batch.push(JSON.parse(data));
      data = "";
    }
    yield batch;
  }
}

/** @param {string} id */
function pathOf(id) {
  return `/sessions/${encodeURIComponent(id)}`;
}

/** @param {string} path */
export async function read(path) {
  return (await send("GET", path, { signal: AbortSignal.timeout(READ_PATIENCE_MS) })).json();
}

/**
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, signal?: AbortSignal}} options
 */
export async function send(method, path, { body, signal } = {}) {
  const headers = new Headers(body && { "Content-Type": "application/json" });
  // A header is a string of bytes.
  const token = String.fromCharCode(...new TextEncoder().encode(recall("token")));
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const response = await transport(path, { method, headers, signal, body: body && JSON.stringify(body) });
  if (response.ok) return response;
  throw new Refusal(response.status, (await response.json().catch(() => null))?.error);
}
