// The journal as a folder, which any number of processes on one machine can share:
//
//   format                       the version of this layout
//   <scope>/open/<entry>.json    {position, id, open, document}
//   <scope>/closed/<entry>.json  the same, out of the way of the frequent reads
//   locks/
//
// Every write lands in open/, and a closed entry is then moved. So a crash between the two loses nothing,
// and where both folders have an entry, the one in open/ is the later.
import { readdir, readFile, rename } from "node:fs/promises";
import { join } from "node:path";

import { type Journal, type JournalEntry, journalFault, type JournalScope, type Unlock } from "../journal.js";
import { except, nameFor, privateFolder, replace } from "./disk.js";
import { tryLock } from "./lock.js";

const FORMAT = "1";

interface Stored extends JournalEntry {
  /** How many entries its scope had when it was first written. */
  position: number;
}

export class FolderJournal implements Journal {
  readonly #root: string;
  #isChecked = false;

  constructor(root: string) {
    this.#root = root;
  }

  async tryLock({ chainId, signer }: JournalScope, name: string): Promise<Unlock | null> {
    await this.#check();
    return tryLock(join(this.#root, "locks"), nameFor(chainId, signer, name));
  }

  async write(scope: JournalScope, { id, open, document }: JournalEntry): Promise<void> {
    const folders = await this.#folders(scope);
    for (const folder of folders) await privateFolder(folder);
    const file = `${nameFor(id)}.json`;
    const position = (await find(folders, file))?.position ?? (await list(folders)).size;
    await replace(join(folders[0], file), JSON.stringify({ position, id, open, document } satisfies Stored));
    if (!open) await rename(join(folders[0], file), join(folders[1], file));
  }

  async read(scope: JournalScope, selection: "open" | "all"): Promise<JournalEntry[]> {
    const folders = (await this.#folders(scope)).slice(0, selection === "open" ? 1 : 2);
    const entries = [];
    for (const file of await list(folders)) {
      const entry = await find(folders, file);
      if (entry && (entry.open || selection === "all")) entries.push(entry);
    }
    return entries.sort((a, b) => a.position - b.position).map(({ id, open, document }) => ({ id, open, document }));
  }

  async #folders({ chainId, signer }: JournalScope): Promise<[open: string, closed: string]> {
    await this.#check();
    const folder = join(this.#root, nameFor(chainId, signer));
    return [join(folder, "open"), join(folder, "closed")];
  }

  async #check(): Promise<void> {
    if (this.#isChecked) return;
    const marker = join(this.#root, "format");
    const format = (await readFile(marker, "utf8").catch(except("ENOENT")))?.trim();
    if (format !== undefined && format !== FORMAT) {
      if (!/^\d+$/.test(format)) throw journalFault("EDAMAGED", `${marker} is damaged`);
      const message = `${this.#root} has format ${format}, and this purser knows ${FORMAT}; upgrade purser`;
      throw journalFault("ENEWER", message);
    }
    await privateFolder(this.#root);
    await privateFolder(join(this.#root, "locks"));
    if (format === undefined) await replace(marker, `${FORMAT}\n`);
    this.#isChecked = true;
  }
}

/** The entries' files. The folders are read in the direction in which files move, so none is missed. */
async function list(folders: string[]): Promise<Set<string>> {
  const files = new Set<string>();
  for (const folder of folders) {
    for (const file of (await readdir(folder).catch(except("ENOENT"))) ?? []) {
      if (/^[0-9a-f]{32}\.json$/.test(file)) files.add(file);
    }
  }
  return files;
}

async function find(folders: string[], file: string): Promise<Stored | undefined> {
  for (const path of folders.map((folder) => join(folder, file))) {
    const text = await readFile(path, "utf8").catch(except("ENOENT"));
    if (text !== undefined) return parse(text, path);
  }
  return undefined;
}

/** A damaged entry may be the only record of a payment, so it is never skipped. */
function parse(text: string, path: string): Stored {
  let entry: Partial<Stored> | null = null;
  try {
    entry = JSON.parse(text);
  } catch {
    // The parser's message could quote a secret.
  }
  const shape = [entry?.position, entry?.id, entry?.open, entry?.document].map((part) => typeof part).join();
  if (shape !== "number,string,boolean,string") {
    throw journalFault("EDAMAGED", `${path} is damaged`);
  }
  return entry as Stored;
}
