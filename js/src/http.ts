// One request and one whole reply, over any `fetch`.
import { causes } from "./errors.js";

/** Marks, in a `RequestInit`, a request to the node that the caller chose. The guarded fetch lets it through. */
export const CONFIGURED = Symbol("purser: the caller chose this URL");

/** Marks, in a `RequestInit`, a request whose redirect is a reply. The core then makes the next request itself. */
export const REPORTS_REDIRECT = Symbol("purser: a redirect is a reply");

export interface RequestHead {
  method: string;
  url: string;
  headers: [string, string][];
  isConfigured: boolean;
  reportsRedirect: boolean;
  timeout: number;
  maxReplyBytes: number;
}

/** The `transportCode` of an error's details. */
export type Fault = "ECONNREFUSED" | "ECONNRESET" | "ETIMEDOUT" | "ENOTFOUND" | "EBLOCKED" | "EMSGSIZE" | "EOTHER";

const CODES: Partial<Record<Fault, string[]>> = {
  ECONNREFUSED: ["EHOSTUNREACH", "ENETUNREACH", "ENETDOWN", "EADDRNOTAVAIL"],
  ECONNRESET: ["ECONNABORTED", "EPIPE", "UND_ERR_SOCKET"],
  ETIMEDOUT: ["EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT", "UND_ERR_HEADERS_TIMEOUT", "UND_ERR_BODY_TIMEOUT"],
  ENOTFOUND: [],
  EBLOCKED: [],
  EMSGSIZE: [],
};

/** All that Chromium, Firefox and Safari say of any failed request, be it a broken connection or a CORS refusal. */
const OPAQUE = /^(Failed to fetch|NetworkError|Load failed|network error)/;

export function fault(code: Fault, message: string): Error {
  return Object.assign(new Error(message), { code });
}

export function faultOf(thrown: unknown): Fault {
  for (const { name, code, message } of causes(thrown).reverse()) {
    const known = Object.entries(CODES).find(([own, others]) => own === code || others.includes(code as string));
    if (known) return known[0] as Fault;
    if (name === "TypeError" && OPAQUE.test(String(message))) return "ECONNRESET";
  }
  return "EOTHER";
}

export function isRedirect(status: number): boolean {
  return [301, 302, 303, 307, 308].includes(status);
}

export function refusedRedirect(): Error {
  return fault("EBLOCKED", "it answered with a redirect, which is never followed; the URL must be the final one");
}

export async function exchange(
  fetchFn: typeof fetch,
  head: RequestHead,
  body: Uint8Array<ArrayBuffer>,
  signal: AbortSignal,
): Promise<{ status: number; headers: string; body: Uint8Array }> {
  const [url, headers] = [new URL(head.url), new Headers(head.headers)];
  if (url.username || url.password) {
    // `fetch` refuses such a URL, and quotes it as it does.
    const bytes = `${url.username}:${url.password}`.replace(/%([0-9a-f]{2})/gi, (_, hex: string) =>
      String.fromCharCode(parseInt(hex, 16)),
    );
    headers.set("authorization", `Basic ${btoa(bytes)}`);
    url.username = url.password = "";
  }
  const response = await fetchFn(url.href, {
    method: head.method,
    headers: Object.fromEntries(headers),
    body: head.method === "GET" ? null : body,
    redirect: "manual",
    credentials: "omit",
    cache: "no-store",
    signal,
    ...(head.isConfigured ? { [CONFIGURED]: true } : {}),
    ...(head.reportsRedirect ? { [REPORTS_REDIRECT]: true } : {}),
  });
  // The address guard has not seen where a redirect leads if a `fetchFn` followed it, or a browser hides it.
  if (response.redirected || response.type === "opaqueredirect") throw refusedRedirect();
  if (isRedirect(response.status) && !head.reportsRedirect) throw refusedRedirect();
  const reply = await readCapped(response, head.maxReplyBytes);
  return { status: response.status, headers: JSON.stringify([...response.headers]), body: reply };
}

async function readCapped(response: Response, limit: number): Promise<Uint8Array> {
  const check = (size: number) => {
    if (size > limit) throw fault("EMSGSIZE", `the reply is over ${limit} bytes`);
  };
  check(Number(response.headers.get("content-length")));
  const reader = response.body?.getReader?.();
  // Some stand-ins for `fetch` have no web streams.
  const chunks = reader ? [] : [new Uint8Array(await response.arrayBuffer())];
  for (let size = 0, next; (next = await reader?.read()) && !next.done;) {
    check((size += next.value.length));
    chunks.push(next.value);
  }
  const whole = new Uint8Array(await new Blob(chunks).arrayBuffer());
  check(whole.length);
  return whole;
}
