// The example page, built by Vite and run in Chromium, with a stand-in for Keplr whose key stays in this process.
import assert from "node:assert/strict";
import { cp, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { after, before, test, type TestContext } from "node:test";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";

import type { Browser, Page } from "playwright-core";
import type * as Purser from "purser";
import { build, createServer, type InlineConfig, preview, type Rolldown } from "vite";

import { never, required, type Sandbox, scratch, serve, SPEC } from "./support.js";

declare global {
  var purser: typeof Purser;
  var wallet: (method: string, ...args: unknown[]) => Promise<Record<string, never>>;
}

let browser: Browser;
before(async () => {
  const { launch } = await import(pathToFileURL(required("PURSER_CHROMIUM_LAUNCHER")).href);
  browser = await launch();
});
after(() => browser.close());

const LOCAL = { host: "127.0.0.1", port: 0 };

function config({ network }: Sandbox, outDir: string, root = "examples/page"): InlineConfig {
  Object.assign(process.env, { VITE_CHAIN_ID: network.chainId, VITE_RPC_URL: network.rpcUrl });
  return {
    root: resolve(root),
    configFile: false,
    logLevel: "error",
    build: { outDir },
    preview: LOCAL,
    server: LOCAL,
  };
}

async function publish(t: TestContext, sandbox: Sandbox, root?: string) {
  const settings = config(sandbox, await scratch(t), root);
  const { output } = (await build(settings)) as Rolldown.RolldownOutput;
  const server = await preview(settings);
  t.after(() => server.close());
  return { url: server.resolvedUrls?.local[0] ?? assert.fail(), output };
}

/** A browser profile with a wallet. While `gate.isShut`, that does not answer for provider tokens. */
async function profile(t: TestContext, { signer }: Sandbox) {
  const context = await browser.newContext();
  t.after(() => context.close());
  context.setDefaultTimeout(120_000);
  const gate = { isShut: false, transactions: 0, plans: [] as string[], errors: [] as unknown[] };
  await context.exposeFunction("wallet", async (method: string, address: string, data: never) => {
    if (method === "account") return (await signer.getAccounts())[0];
    if (method === "arbitrary") return gate.isShut ? never() : signer.signArbitrary?.(address, data);
    gate.transactions++;
    return signer.signDirect(address, data);
  });
  await context.addInitScript(() => {
    const direct = {
      getAccounts: async () => [await wallet("account")],
      signDirect: (...args: unknown[]) => wallet("direct", ...args),
    };
    const signArbitrary = (_: string, ...args: unknown[]) => wallet("arbitrary", ...args);
    const known = new Set<string>();
    const keplr = {
      experimentalSuggestChain: async ({ chainId }: { chainId: string }) => void known.add(chainId),
      async enable(chainId: string) {
        if (!known.has(chainId)) throw new Error(`There is no chain info for ${chainId}`);
      },
      getOfflineSigner(_: string, options?: { preferNoSetFee?: boolean }) {
        const signDirect = () => Promise.reject(new Error("Keplr would set a fee of its own"));
        return options?.preferNoSetFee ? direct : { ...direct, signDirect };
      },
      signArbitrary,
    };
    Object.assign(window, { keplr });
  });
  context.on("weberror", (error) => gate.errors.push(error.error()));
  context.on("dialog", (dialog) => (gate.plans.push(dialog.message()), dialog.accept()));
  const open = async (url: string) => {
    const page = await context.newPage();
    await page.goto(url);
    return page;
  };
  return { gate, open };
}

async function deployUntilBroadcast(page: Page): Promise<void> {
  const sent = page.waitForResponse((reply) => reply.request().postData()?.includes("broadcast_tx_sync") ?? false);
  await page.click("#deploy");
  await sent;
}

async function runningLease(page: Page): Promise<string> {
  const outcome = await page.locator("#outcome:not(:empty)").innerText();
  return /^Lease (\S+) runs at https:/.exec(outcome)?.[1] ?? assert.fail(outcome);
}

test("a page that is reloaded just after the broadcast finishes with one lease", async (t) => {
  const sandbox = await serve(t, "--block-time", "3s");
  const { gate, open } = await profile(t, sandbox);
  const page = await open((await publish(t, sandbox)).url);
  gate.isShut = true;
  await deployUntilBroadcast(page);
  await page.reload({ waitUntil: "commit" });
  gate.isShut = false;

  const lease = await runningLease(page);
  assert.match(await page.innerText("#log"), /^resuming\n/);
  assert.deepEqual(await sandbox.leases(), { [lease]: "ACTIVE" });
  assert.deepEqual([gate.transactions, gate.plans.length, gate.errors], [1, 1, []]);
  assert.doesNotMatch(gate.plans.join(), /journal is in memory/);
});

test("a second tab waits for the first, and takes over when that is closed", async (t) => {
  const sandbox = await serve(t, "--fault", "lost-reply");
  const { gate, open } = await profile(t, sandbox);
  const { url } = await publish(t, sandbox);
  const first = await open(url);
  gate.isShut = true;
  await first.click("#deploy");
  await first.getByText("lease_created").waitFor();
  const second = await open(url);
  await second.click("#deploy");
  await second.getByText("waiting").waitFor();
  assert.doesNotMatch(await second.innerText("#log"), /resuming/);

  await first.close();
  gate.isShut = false;
  const lease = await runningLease(second);
  assert.deepEqual(await sandbox.leases(), { [lease]: "ACTIVE" });
  assert.deepEqual([gate.transactions, gate.errors], [1, []]);
});

test("the page runs under Vite's development server too", async (t) => {
  const sandbox = await serve(t);
  const server = await (await createServer(config(sandbox, await scratch(t)))).listen();
  t.after(() => server.close());
  const page = await (await profile(t, sandbox)).open(server.resolvedUrls?.local[0] ?? assert.fail());
  await page.click("#deploy");
  assert.deepEqual([await runningLease(page)], Object.keys(await sandbox.leases()));
});

test("a bundle of everything holds no Node.js module, and what needs one says so", async (t) => {
  const sandbox = await serve(t);
  await cp("examples/page/index.html", "whole/index.html");
  await writeFile("whole/main.ts", 'import * as purser from "purser"; Object.assign(window, { purser });');
  const { url, output } = await publish(t, sandbox, "whole");
  const chunks = output.filter((file) => file.type === "chunk");
  const modules = chunks.flatMap((chunk) => chunk.moduleIds).filter((id) => !/\/whole\/|modulepreload/.test(id));
  assert.ok(modules.some((id) => id.endsWith("/purser/dist/web/journal.js")));
  assert.deepEqual(
    modules.filter((id) => !/\/purser\/dist\/(?!node\/)|rolldown\/runtime/.test(id)),
    [],
  );
  for (const { code } of chunks) assert.doesNotMatch(code, /["'`]node:|\bprocess\.|\bBuffer\b|\brequire\(/);
  for (const file of output) {
    const size = gzipSync(file.type === "chunk" ? file.code : file.source, { level: 9 }).length;
    t.diagnostic(`${file.fileName}: ${size} bytes gzipped`);
  }

  const page = await (await profile(t, sandbox)).open(url);
  const errors = await page.evaluate(
    async ([network, spec]) => {
      const { keplr } = Object(window);
      const signer = { ...keplr.getOfflineSigner(), signArbitrary: () => Promise.reject() };
      const options = { network, signer, allowLoopback: true };
      await new Promise((opened) => (indexedDB.open("purser", 2).onsuccess = opened));
      const calls = [
        purser.loadChainDenomMap("chain.json"),
        purser.deployApp(spec, {}, { ...options, dataDir: "data" }),
        purser.deployApp(spec, {}, options),
        purser.plan(spec, {}, { ...options, imageCheck: true }),
      ];
      const said = (call: Promise<unknown>) => call.then(String, (error) => `${error.code}: ${error.message}`);
      const withLocks = await Promise.all(calls.map(said));
      // As on a page that is not served over HTTPS.
      Object.defineProperty(navigator, "locks", { value: undefined });
      const declining = { onPlan: async () => "cancel" as const };
      return [
        ...withLocks,
        await said(purser.deployApp(spec, declining, options)),
        await said(purser.deployApp(spec, declining, { ...options, journal: "memory" })),
      ];
    },
    [sandbox.network, SPEC] as const,
  );
  assert.match(errors[0] ?? "", /^INVALID_CONFIG: .* needs the file system of Node.js/);
  assert.match(errors[1] ?? "", /^INVALID_CONFIG: `dataDir` needs the file system of Node.js/);
  assert.match(errors[2] ?? "", /^JOURNAL_FAILED: .*a newer purser/);
  assert.match(errors[3] ?? "", /^INVALID_CONFIG: the image check needs Node.js/);
  assert.match(errors[4] ?? "", /^INVALID_CONFIG: there is no place here for a journal/);
  assert.match(errors[5] ?? "", /^OPERATION_CANCELLED/);

  await writeFile("whole/main.ts", `${await readFile(join("whole", "main.ts"))} import "purser/guarded-fetch";`);
  await assert.rejects(build({ ...config(sandbox, await scratch(t), "whole"), logLevel: "silent" }), /guarded-fetch/);
});
