import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";

import type { DataFolder, Platform } from "../platform.js";
import { privateFolder, readText, replace } from "./disk.js";
import { createGuardedFetch } from "./guarded-fetch.js";
import { FolderJournal } from "./journal.js";

/** By `allowLoopback`, so that calls share connections. */
const fetches = new Map<boolean, typeof fetch>();

export const platform: Platform = {
  wasm: () => readFile(new URL("../generated/purser_bg.wasm", import.meta.url)),
  fetch(allowLoopback) {
    const guarded = fetches.get(allowLoopback) ?? createGuardedFetch({ allowLoopback });
    fetches.set(allowLoopback, guarded);
    return guarded;
  },
  defaultJournal: () => undefined,
  files: { readText, dataFolder: (path) => dataFolder(resolve(path)) },
};

function dataFolder(root: string): DataFolder {
  return {
    // Manifest's chat plugin keeps a `journal` of its own in the same data folder.
    journal: new FolderJournal(join(root, "purser-journal")),
    async saveManifest(leaseUuid, text) {
      const folder = join(root, "manifests");
      await privateFolder(root);
      await privateFolder(folder);
      const path = join(folder, `${leaseUuid}.json`);
      await replace(path, text);
      return path;
    },
  };
}
