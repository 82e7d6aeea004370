// Locks that the operating system releases when their holder dies. Node.js has no `flock`.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { constants } from "node:fs";
import { mkdir, open, readdir, rename, rm, rmdir } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { join } from "node:path";

import type { Unlock } from "../journal.js";
import { except } from "./disk.js";

/** Takes the lock `name` in `folder`, or answers `null` if it is held. */
export function tryLock(folder: string, name: string): Promise<Unlock | null> {
  return process.platform === "linux" || process.platform === "android"
    ? trySocket(folder, name)
    : tryExclusiveOpen(join(folder, `${name}.lock`));
}

/** `O_EXLOCK`, which Node.js does not name: on macOS and the BSDs, and as libuv has it on Windows. */
const EXCLUSIVE: Partial<Record<NodeJS.Platform, number>> = {
  darwin: 0x20,
  freebsd: 0x20,
  netbsd: 0x20,
  openbsd: 0x20,
  win32: 0x1000_0000,
};

async function tryExclusiveOpen(path: string): Promise<Unlock | null> {
  const exclusive = EXCLUSIVE[process.platform];
  if (!exclusive) throw new Error(`\`dataDir\` has no locks on ${process.platform}; pass a \`journal\` of your own`);
  const flags = constants.O_RDWR | constants.O_CREAT | (constants.O_NONBLOCK ?? 0) | exclusive;
  const file = await open(path, flags, 0o600).catch(except("EAGAIN", "EBUSY"));
  return file ? () => file.close() : null;
}

/**
 * Linux has no such flag. There a lock is a folder that holds one socket, on which its holder listens.
 *
 * A folder can be renamed onto another only if that is empty, so one taker wins. A socket that refuses a
 * connection has lost its process, and since its name is never used again, anyone may remove it.
 */
async function trySocket(folder: string, name: string): Promise<Unlock | null> {
  // A socket's path is limited to 107 bytes, which a path through this handle keeps to.
  const handle = await open(folder, "r");
  const near = (...parts: string[]) => join(`/proc/self/fd/${handle.fd}`, ...parts);
  const own = randomBytes(12).toString("hex");
  const server = createServer((visitor) => visitor.destroy()).unref();
  const release = async () => {
    await new Promise((closed) => server.close(closed));
    await rm(join(folder, name, own), { force: true });
    await rm(join(folder, own), { recursive: true, force: true });
    await rmdir(join(folder, name)).catch(except("ENOENT", "ENOTEMPTY", "EEXIST"));
  };
  try {
    for (const socket of (await readdir(near(name)).catch(except("ENOENT"))) ?? []) {
      if (await isAlive(near(name, socket))) return null;
      await rm(near(name, socket), { force: true });
    }
    await mkdir(near(own), 0o700);
    // Without `exclusive`, a cluster's primary process would listen in this worker's place.
    await once(server.listen({ path: near(own, own), exclusive: true }), "listening");
    const renamed = rename(near(own), near(name)).then(() => true);
    if (await renamed.catch(except("ENOTEMPTY", "EEXIST"))) return release;
    await release();
    return null;
  } catch (error) {
    await release();
    throw error;
  } finally {
    await handle.close();
  }
}

function isAlive(path: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const socket = connect(path, () => {
      socket.destroy();
      resolve(true);
    });
    socket.on("error", (error: NodeJS.ErrnoException) => {
      // A holder that is stopped or busy lets its queue of connections fill up.
      if (error.code === "EAGAIN" || error.code === "ECONNRESET") resolve(true);
      else if (error.code === "ECONNREFUSED" || error.code === "ENOENT") resolve(false);
      else reject(error);
    });
  });
}
