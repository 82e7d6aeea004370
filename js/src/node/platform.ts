import { readFile } from "node:fs/promises";
import { join } from "node:path";

import type { DataFolder, Platform } from "../platform.js";
import { deriveImage } from "./derived-images.js";
import { privateFolder, readText, replace } from "./disk.js";
import { createGuardedFetch } from "./guarded-fetch.js";
import { FolderJournal } from "./journal.js";
import { defaultDataFolder, wholePath } from "./paths.js";
import { runRestic } from "./restic.js";

/** Ample for the largest manifest that a provider takes, with all of it escaped. */
const MAX_MANIFEST_BYTES = 16 << 20;

/** By `allowLoopback`, so that calls share connections. */
const fetches = new Map<boolean, typeof fetch>();

export const platform: Platform = {
  wasm: () => readFile(new URL("../generated/purser_bg.wasm", import.meta.url)),
  fetch(allowLoopback) {
    const guarded = fetches.get(allowLoopback) ?? createGuardedFetch({ allowLoopback });
    fetches.set(allowLoopback, guarded);
    return guarded;
  },
  reachesRegistries: true,
  restic: runRestic,
  deriveImage,
  defaultJournal() {
    const folder = defaultDataFolder();
    return folder === undefined ? undefined : dataFolder(folder).journal;
  },
  files: {
    readText: (path, maxBytes) => readText(wholePath("the path", path), maxBytes),
    dataFolder: (path) => dataFolder(wholePath("`dataDir`", path)),
  },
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
    loadManifest: (leaseUuid) => readText(join(root, "manifests", `${leaseUuid}.json`), MAX_MANIFEST_BYTES),
  };
}
