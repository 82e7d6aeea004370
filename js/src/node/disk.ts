// Files and folders that only their owner can read. Windows has no modes, and relies on the profile's own.
import { createHash, randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { chmod, mkdir, open, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";

/** Creates a folder and its missing parents, durably, and makes it 0700 even if it was there. */
export async function privateFolder(path: string): Promise<void> {
  const first = await mkdir(path, { recursive: true, mode: 0o700 });
  await chmod(path, 0o700);
  for (let made = path; first !== undefined && made.startsWith(first); made = dirname(made)) {
    await syncFolder(dirname(made));
  }
}

/** Writes a 0600 file whole or not at all, and durably, in place of any that is there. */
export async function replace(path: string, text: string): Promise<void> {
  const staged = join(dirname(path), `.${randomUUID()}.tmp`);
  try {
    const file = await open(staged, "wx", 0o600);
    try {
      await file.writeFile(text);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(staged, path);
  } catch (error) {
    await rm(staged, { force: true });
    throw error;
  }
  await syncFolder(dirname(path));
}

async function syncFolder(path: string): Promise<void> {
  if (process.platform === "win32") return;
  const folder = await open(path, "r");
  await folder.sync().finally(() => folder.close());
}

/** A UTF-8 file of at most `maxBytes`, without any byte order mark. Reading a pipe or a device may never end. */
export async function readText(path: string, maxBytes: number): Promise<string> {
  if (!(await stat(path)).isFile()) throw new Error("it is not an ordinary file");
  const bytes = await buffer(createReadStream(path, { end: maxBytes }));
  if (bytes.length > maxBytes) throw new Error(`it is over ${maxBytes} bytes`);
  return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
}

/** A file name that stands for any text. */
export function nameFor(...parts: string[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 32);
}

/** For `catch`: answers `undefined` to an error with one of these codes. */
export function except(...codes: string[]): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (!codes.includes(error.code ?? "")) throw error;
  };
}
