import { platform } from "#platform";

import { describe, invalid } from "./errors.js";
import init, { onPanic } from "./generated/purser.js";

let loading: Promise<void> | undefined;
let crash: Error | undefined;
const watchers = new Set<(crash: Error) => void>();

/**
 * Loads the WebAssembly module, once. Every function does this by itself: call it first only to load it early,
 * or to say where `purser/purser_bg.wasm` is when a bundler does not follow `new URL(..., import.meta.url)`.
 */
export function loadWasm(source?: string | URL | Response | BufferSource | WebAssembly.Module): Promise<void> {
  loading ??= (async () => {
    await init({ module_or_path: source ?? (await platform.wasm()) });
    onPanic((message) => {
      crash = new Error(`purser has crashed, which is a bug: ${message}\nStart the program again, and call resume.`);
      for (const watcher of watchers) watcher(crash);
    });
  })().catch((cause: unknown) => {
    loading = undefined;
    const hint = "try again, or serve `purser/purser_bg.wasm` and give its URL to `loadWasm` first";
    throw invalid(`the WebAssembly module could not be loaded: ${describe(cause)}`, hint, cause);
  });
  return loading;
}

/** Runs work in the module. After a panic it would never settle, so it fails instead. */
export function unlessCrashed<T>(work: () => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    if (crash) throw crash;
    watchers.add(reject);
    void work()
      .then(resolve, reject)
      .finally(() => watchers.delete(reject));
  });
}
