// Running the restic on PATH. `crates/native/src/restic.rs` does the same for the command.
import { spawn } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

import type { ResticOutput, ResticRun } from "../platform.js";
import { trustedPath } from "./paths.js";

/** What restic needs for its cache, a proxy and a private authority. Any other could send it elsewhere. */
const INHERITED = /^(HOME|XDG_CACHE_HOME|LOCALAPPDATA|SYSTEMROOT|TEMP|TMPDIR|SSL_CERT_(FILE|DIR)|(HTTPS?|NO)_PROXY)$/i;
const PATIENCE_MS = 120_000;
const MAX_OUTPUT_BYTES = 64 << 20;
const MAX_ERRORS = 1 << 20;

/** It rejects only if restic cannot be started. */
export async function runRestic(run: ResticRun, signal: AbortSignal): Promise<ResticOutput> {
  if (run.keyFiles.length === 0) return start(run, signal);
  const folder = await mkdtemp(join(tmpdir(), "purser-key-"));
  try {
    const variables = [...run.variables];
    for (const [variable, text] of run.keyFiles) {
      const file = join(folder, variable);
      await writeFile(file, text, { mode: 0o600 });
      variables.push([variable, file]);
    }
    return await start({ ...run, variables }, signal);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function start(run: ResticRun, signal: AbortSignal): Promise<ResticOutput> {
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  const child = spawn("restic", run.arguments, {
    env: Object.fromEntries([...inherited, ["PATH", trustedPath()], ...run.variables]),
    stdio: ["ignore", run.readsData ? "ignore" : "pipe", "pipe"],
    // restic would otherwise hand this program's terminal to rclone, and then keep it.
    detached: process.platform !== "win32",
    killSignal: "SIGKILL",
    signal,
  });
  const end = () => child.kill("SIGKILL");
  const timer = run.readsData ? undefined : setTimeout(end, PATIENCE_MS);
  const chunks: Buffer[] = [];
  let [bytes, errors] = [0, ""];
  child.stdout?.on("data", (chunk: Buffer) => {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_OUTPUT_BYTES) end();
  });
  child.stderr?.setEncoding("utf8").on("data", (text: string) => {
    errors += text;
    if (errors.length > MAX_ERRORS || isStuck(errors)) end();
  });
  return new Promise<ResticOutput>((resolve, reject) => {
    child.on("error", reject).on("close", (status) => resolve({ status, output: Buffer.concat(chunks), errors }));
  }).finally(() => clearTimeout(timer));
}

/** Left alone, restic retries a request for 15 minutes. */
function isStuck(errors: string): boolean {
  const requests = errors.match(/^.*(?= returned error, retrying)/gm) ?? [];
  return requests.filter((request) => request === requests.at(-1)).length >= 3;
}
