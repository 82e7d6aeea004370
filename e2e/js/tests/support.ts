// These files run in a project outside the checkout, with the packed package installed: see tests/sandbox/typescript.rs.
import assert from "node:assert/strict";
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { TestContext } from "node:test";
import { promisify } from "node:util";

import { type DeployAppOptions, type NetworkSettings, PurserError, type Signer } from "purser";

import { signerFromMnemonic } from "../examples/wallet.js";
import "./offline.js";

export const run = promisify(execFile);

export const SPEC = { image: "nginxinc/nginx-unprivileged:1.27", port: 8080, size: "docker-nano" };

export function required(name: string): string {
  return process.env[name] ?? assert.fail(`${name} is not set: run these tests through cargo`);
}

export interface Sandbox {
  env: Record<string, string>;
  network: NetworkSettings;
  signer: Signer;
  options: DeployAppOptions;
  /** An empty folder. */
  folder: string;
  /** The state of each of the wallet's leases, as the command line finds them on the chain. */
  leases(): Promise<Record<string, string>>;
}

export async function scratch(t: TestContext): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "purser-js-"));
  t.after(() => rm(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export async function firstLine(stream: Readable): Promise<string> {
  for await (const line of createInterface(stream)) return line;
  return assert.fail("the program ended without a word");
}

export async function kill(child: ChildProcess): Promise<void> {
  if (child.kill("SIGKILL")) await once(child, "exit");
}

/** Starts `purser sandbox serve` for one test. */
export async function serve(t: TestContext, ...flags: string[]): Promise<Sandbox> {
  const binary = required("PURSER_BINARY");
  const base = { PURSER_HOME: await scratch(t), PURSER_IMAGE_CHECK: "off", PURSER_SANDBOX_CONTAINERS: "off" };
  const server = spawn(binary, ["sandbox", "serve", "--json", "--port", "0", ...flags], {
    env: base,
    stdio: ["ignore", "pipe", "ignore"],
  });
  t.after(() => kill(server));
  const { env } = JSON.parse(await firstLine(server.stdout));
  const network = { chainId: env.COSMOS_CHAIN_ID, rpcUrl: env.COSMOS_RPC_URL };
  const signer = await signerFromMnemonic(env.COSMOS_MNEMONIC);
  return {
    env: { ...env, PURSER_IMAGE_CHECK: "off" },
    network,
    signer,
    options: { network, signer, allowLoopback: true, imageCheck: false },
    folder: await scratch(t),
    async leases() {
      const { stdout } = await run(binary, ["ls", "--all", "--json"], { env: { ...base, ...env } });
      const apps: { leaseUuid: string; leaseState: string }[] = JSON.parse(stdout);
      return Object.fromEntries(apps.map((app) => [app.leaseUuid, app.leaseState.replace("LEASE_STATE_", "")]));
    },
  };
}

/** A server on this machine, for one test. */
export async function listen(t: TestContext, listener: RequestListener) {
  const server = createServer(listener);
  const seen = { port: 0, connections: 0 };
  server.on("connection", () => seen.connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  seen.port = (server.address() as AddressInfo).port;
  return seen;
}

/** The error that a call fails with, which must have this code. */
export async function failure(call: Promise<unknown>, code: string, message = /./): Promise<PurserError> {
  const error = await call.then(
    (result) => assert.fail(`it succeeded: ${JSON.stringify(result)}`),
    (thrown: unknown) => thrown,
  );
  assert.ok(error instanceof PurserError, String(error));
  assert.equal(error.code, code, error.message);
  assert.match(error.message, message);
  return error;
}

/** Values that came from the module, each with the name of the exported type that it should have. */
export class Witness {
  readonly seen: [type: string, value: unknown][] = [];

  readonly note = <T>(type: string, value: T): T => (this.seen.push([type, value]), value);

  /** As literals they are checked for keys that are missing, keys that are too many, and nulls. */
  async checkTypes(file: string): Promise<void> {
    const lines = this.seen.map(([type, value]) => `(${JSON.stringify(value)}) satisfies purser.${type};`);
    await writeFile(file, `import type * as purser from "purser";\n${lines.join("\n")}`);
    const flags = ["--ignoreConfig", "--noEmit", "--strict", "--exactOptionalPropertyTypes", "--module", "nodenext"];
    await run(process.execPath, ["../node_modules/typescript/bin/tsc", ...flags, file]).catch(({ stdout }) =>
      assert.fail(stdout),
    );
  }
}

export function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause !== undefined ? rootCause(error.cause) : error;
}

/** The transaction in a request to the node, if it is a broadcast. */
export function broadcastIn(init: RequestInit | undefined): Buffer | undefined {
  const text = init?.body instanceof Uint8Array ? Buffer.from(init.body).toString() : "";
  return text.includes("broadcast_tx_sync") ? Buffer.from(JSON.parse(text).params.tx, "base64") : undefined;
}

export const never = () => new Promise<never>(() => {});
