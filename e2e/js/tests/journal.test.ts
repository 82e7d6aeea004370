import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdir, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { deployApp, type Journal, resume } from "purser";

import { failure, firstLine, kill, rootCause, run, scratch, serve, SPEC } from "./support.js";

/** The journal of `dataDir` itself, which the package does not export. */
async function folderJournal(folder: string): Promise<Journal> {
  const { FolderJournal } = await import(pathToFileURL("node_modules/purser/dist/node/journal.js").href);
  return new FolderJournal(folder);
}

const SCOPE = { chainId: "chain", signer: "me" };

test("a lock holds while its process lives, and a process killed after paying is resumed", async (t) => {
  const { options, env, folder, leases } = await serve(t, "--block-time", "1s");
  // Longer than a socket's path may be.
  const dataDir = join(folder, "a folder with a long name ".repeat(6));
  const child = spawn(process.execPath, ["tests/deployer.js", dataDir, "stall"], { env });
  t.after(() => kill(child));
  assert.equal(await firstLine(child.stdout), "sent");
  assert.deepEqual(await resume({}, { ...options, dataDir }), []);

  await kill(child);
  const [resumed] = await resume({}, { ...options, dataDir });
  assert.equal(resumed?.outcome, "done");
  assert.deepEqual(await leases(), { [String(resumed.result?.leaseUuid)]: "ACTIVE" });
  assert.deepEqual(await resume({}, { ...options, dataDir }), []);

  const root = join(dataDir, "purser-journal");
  for (const path of (await readdir(root, { recursive: true })).map((name) => join(root, name))) {
    const found = await stat(path);
    assert.equal(found.mode & 0o077, 0, path);
    if (found.isFile()) assert.doesNotMatch(await readFile(path, "utf8"), /hunter2/);
  }
});

test("with no `dataDir`, or one under `~`, a killed process is resumed from the home folder", async (t) => {
  for (const [dataDir, place] of [
    ["", ".local/share/purser"],
    ["~/data", "data"],
  ] as const) {
    const { options, env, folder, leases } = await serve(t, "--block-time", "1s");
    const child = spawn(process.execPath, ["tests/deployer.js", dataDir, "stall"], { env: { ...env, HOME: folder } });
    t.after(() => kill(child));
    assert.equal(await firstLine(child.stdout), "sent");
    await kill(child);
    const [resumed] = await resume({}, { ...options, dataDir: join(folder, place) });
    assert.deepEqual(await leases(), { [String(resumed?.result?.leaseUuid)]: "ACTIVE" });
  }
});

test("processes that share a folder deploy an app once", async (t) => {
  const { env, folder, leases } = await serve(t);
  const outputs = await Promise.all([1, 2, 3].map(() => run(process.execPath, ["tests/deployer.js", folder], { env })));
  assert.deepEqual(outputs.map(({ stdout }) => stdout.trim()).sort(), ["created", "unchanged", "unchanged"]);
  assert.deepEqual(Object.values(await leases()), ["ACTIVE"]);
});

test("of many takers exactly one gets a lock, which leaves nothing behind", async (t) => {
  const folder = await scratch(t);
  const journal = await folderJournal(folder);
  for (let round = 0; round < 10; round++) {
    const locks = await Promise.all(Array.from({ length: 8 }, () => journal.tryLock(SCOPE, "signer")));
    assert.equal(locks.filter(Boolean).length, 1);
    const other = await journal.tryLock({ ...SCOPE, signer: "you" }, "signer");
    await (other ?? assert.fail())();
    await locks.find(Boolean)?.();
  }
  assert.deepEqual(await readdir(join(folder, "locks")), []);
});

test("entries keep the order of their first writing, through closing and opening again", async (t) => {
  const journal = await folderJournal(await scratch(t));
  const writes = [
    ["z", true],
    ["../a", false],
    ["m", true],
    ["z", false],
    ["../a", true],
  ] as const;
  for (const [index, [id, open]] of writes.entries()) await journal.write(SCOPE, { id, open, document: `${index}` });
  const documents = async (selection: "open" | "all", scope = SCOPE) =>
    (await journal.read(scope, selection)).map(({ document }) => document).join();
  assert.deepEqual([await documents("all"), await documents("open")], ["3,4,2", "4,2"]);
  assert.equal(await documents("all", { ...SCOPE, chainId: "other" }), "");
});

test("a folder of format 1 opens", async (t) => {
  const folder = await scratch(t);
  const scope = "3baa340cb22ea49ddcd787a7094dfbda";
  const files = {
    format: "1\n",
    [`${scope}/closed/0eb5b8d6f81bc677da8a08567cc4fa9a.json`]: '{"position":0,"id":"a","open":false,"document":"{}"}',
    [`${scope}/open/a8950f05d3443e7921e7ec6fbe06c8fe.json`]: '{"position":1,"id":"b","open":true,"document":"[]"}',
  };
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), text);
  }
  const journal = await folderJournal(folder);
  await journal.write(SCOPE, { id: "b", open: false, document: "done" });
  assert.deepEqual(await journal.read(SCOPE, "all"), [
    { id: "a", open: false, document: "{}" },
    { id: "b", open: false, document: "done" },
  ]);
});

test("a journal that is newer, damaged or failing stops a deploy before it pays", async (t) => {
  const { options, folder, signer, leases } = await serve(t);
  const thrown = new Error("the disk is full");
  let held = 0;
  const full: Journal = {
    tryLock: async () => (held++, () => void held--),
    write: () => Promise.reject(thrown),
    read: async () => [],
  };
  assert.equal(rootCause(await failure(deployApp(SPEC, {}, { ...options, journal: full }), "JOURNAL_FAILED")), thrown);
  assert.equal(held, 0);

  const root = join(folder, "purser-journal");
  const scope = {
    chainId: String(Object(options.network).chainId),
    signer: (await signer.getAccounts())[0]?.address ?? "",
  };
  await (await folderJournal(root)).write(scope, { id: "a", open: true, document: "{}" });
  const entry = (await readdir(root, { recursive: true })).find((name) => name.endsWith(".json")) ?? assert.fail();
  await writeFile(join(root, entry), '{"position": 0, "id": "hunt');
  const damaged = await failure(deployApp(SPEC, {}, { ...options, dataDir: folder }), "JOURNAL_FAILED", /is damaged/);
  assert.match(damaged.hint ?? "", /move it aside whole/);
  await writeFile(join(root, "format"), "2\n");
  await failure(deployApp(SPEC, {}, { ...options, dataDir: folder }), "JOURNAL_FAILED", /upgrade purser/);
  await failure(deployApp(SPEC, {}, { ...options, dataDir: join(root, "format") }), "JOURNAL_FAILED", /ENOTDIR/);
  assert.deepEqual(await leases(), {});
});
