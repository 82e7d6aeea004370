import type { Platform } from "../platform.js";
import { browserJournal } from "./journal.js";

export const platform: Platform = {
  wasm: () => fetch(new URL("../generated/purser_bg.wasm", import.meta.url)),
  fetch: () => (input, init) => fetch(input, init),
  reachesRegistries: false,
  // Web Locks are missing from a page that is not served over HTTPS or from this machine.
  defaultJournal: () => (globalThis.indexedDB && globalThis.navigator?.locks ? browserJournal : undefined),
};
