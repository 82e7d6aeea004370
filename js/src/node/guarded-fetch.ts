// A `fetch` that a stranger's URL cannot turn against the user's own network. The rules are the core's.
import { lookup } from "node:dns/promises";
import http from "node:http";
import https from "node:https";
import { isIP, type LookupFunction } from "node:net";

import { addressRefusal, urlRefusal } from "../generated/purser.js";
import { CONFIGURED, fault, isRedirect, refusedRedirect, REPORTS_REDIRECT } from "../http.js";
import { loadWasm } from "../module.js";

export { BLOCKED_RANGES_IPV4, BLOCKED_RANGES_IPV6, isBlocked } from "./address-ranges.js";

export type GuardedFetch = typeof globalThis.fetch;

export interface GuardedFetchOptions {
  /** Also admits this machine, with plain HTTP for `localhost`, `127.0.0.1` and `[::1]`. No other range. */
  allowLoopback?: boolean | undefined;
  /** Gives a name's IP addresses, in place of the system's resolver. */
  resolve?: ((hostname: string) => Promise<readonly string[]>) | undefined;
}

/**
 * A `fetch` that speaks only HTTPS, and connects only if every address that the host resolves to at that moment
 * is public. It follows no redirect and uses no proxy. A refusal is an error whose `code` is `EBLOCKED`.
 *
 * As a flow's `fetchFn` it guards the providers and the registries, and lets through the node that `network` names.
 */
export function createGuardedFetch(options: GuardedFetchOptions = {}): GuardedFetch {
  const allowLoopback = options.allowLoopback === true;
  const resolve = options.resolve ?? (async (name) => (await lookup(name, { all: true })).map((one) => one.address));
  // Apart from the process's own, so that no request rides on a connection that the guard has not seen.
  // They idle for less than servers commonly wait, so that a request seldom meets one as it closes.
  const pool = { keepAlive: true, timeout: 4000, lookup: guardedLookup(resolve, allowLoopback) };
  const [plain, secure] = [new http.Agent(pool), new https.Agent(pool)];

  return async (input, init) => {
    if (init && CONFIGURED in init) return fetch(input, init);
    const reportsRedirect = init != null && REPORTS_REDIRECT in init;
    const request = new Request(input, init);
    await loadWasm();
    refuse(urlRefusal(request.url, allowLoopback));
    const body = request.body ? new Uint8Array(await request.arrayBuffer()) : undefined;
    // The caller's own signal: a Request's copy stops following it once the Request is collected.
    const signal = init?.signal ?? (input instanceof Request ? input.signal : request.signal);
    signal.throwIfAborted();
    return new Promise((answer, reject) => {
      const [client, agent] = request.url.startsWith("https:") ? [https, secure] : [http, plain];
      const head = { agent, method: request.method, headers: Object.fromEntries(request.headers) };
      const outgoing = client.request(request.url, head, (incoming) => {
        try {
          if (isRedirect(incoming.statusCode ?? 0) && !reportsRedirect) throw refusedRedirect();
          answer(toResponse(incoming, request));
        } catch (error) {
          outgoing.destroy();
          reject(error);
        }
      });
      const abort = () => {
        reject(signal.reason);
        outgoing.destroy();
      };
      signal.addEventListener("abort", abort);
      outgoing.on("error", reject);
      outgoing.on("close", () => {
        signal.removeEventListener("abort", abort);
        reject(fault("ECONNRESET", "the connection closed without a reply"));
      });
      outgoing.end(body);
    });
  };
}

function refuse(refusal: string | undefined): void {
  if (refusal !== undefined) throw fault("EBLOCKED", refusal);
}

/** The socket dials what this answers, so there is no second look-up for a name to change in. */
function guardedLookup(resolve: (name: string) => Promise<readonly string[]>, allowLoopback: boolean): LookupFunction {
  const judge = async (name: string) => {
    const addresses = await resolve(name);
    for (const address of addresses) refuse(addressRefusal(name, address, allowLoopback));
    const [first, ...rest] = addresses.map((address) => ({ address, family: isIP(address) }));
    if (!first) throw fault("ENOTFOUND", "its name has no address");
    return [first, ...rest] as const;
  };
  return (name, { all }, done) => {
    judge(name).then(
      (found) => (all ? done(null, [...found]) : done(null, found[0].address, found[0].family)),
      (error: NodeJS.ErrnoException) => done(error, []),
    );
  };
}

function toResponse(incoming: http.IncomingMessage, request: Request): Response {
  const { statusCode: status = 0, headersDistinct } = incoming;
  const headers = new Headers();
  for (const [name, values = []] of Object.entries(headersDistinct)) {
    for (const value of values) headers.append(name, value);
  }
  const isEmpty = request.method === "HEAD" || [204, 205, 304].includes(status);
  if (isEmpty) incoming.resume();
  const response = new Response(isEmpty ? null : stream(incoming), { status, headers });
  return Object.defineProperty(response, "url", { value: request.url });
}

/** `Readable.toWeb` counts its queue in chunks, and would take in far more than a reader has asked for. */
function stream(incoming: http.IncomingMessage): ReadableStream<Uint8Array> {
  const chunks: AsyncIterator<Uint8Array> = incoming[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller) {
      const next = await chunks.next();
      if (next.done) controller.close();
      else controller.enqueue(next.value);
    },
    cancel: () => void incoming.destroy(),
  });
}
