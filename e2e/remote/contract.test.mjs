// The contract holds through `purser connect`, whichever service is behind it.
import assert from "node:assert/strict";
import { symlinkSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { assertNoWayIn, device, machine } from "./network.mjs";
import { KIND, RELAY, STAND_IN_CONFIG, User, connect, eventually, startPython, startRelay } from "./world.mjs";

async function assertConforms(test, url, ...options) {
  const { checks } = await new User(test, device).json("conform", url, ...options);
  assert(checks.length >= 20);
  assert.deepEqual(
    checks.filter(({ verdict }) => verdict !== "passed"),
    [],
  );
}

test("our service and the Python one conform, as two machines of one device", async (test) => {
  await startRelay(test);
  const owner = new User(test, machine, `${STAND_IN_CONFIG}[agents.later]\ncommand = ["later"]\n`);
  const ours = await owner.start("serve", "--port", "0", "--relay", RELAY, "--pair", "drive");
  const first = await connect(test, ours.pair_link);
  const scripts = ["--prompt", "say ready", "--slow-prompt", "pace 100000 50", "--asking-prompt", "run"];
  await assertConforms(test, first.url, "--agent", KIND, ...scripts);
  await first.stop();

  const python = await new User(test, machine).start("adapter", "--relay", RELAY, "--service", await startPython(test));
  const both = await connect(test, python.pair_link, first.user);
  // The echo takes a tenth of a second for each word, and must still be talking on a busy machine.
  await assertConforms(test, both.url, "--slow-prompt", "word ".repeat(1000));
  assertNoWayIn();

  const roster = async () => (await both.get("/roster")).agents;
  const kinds = async () => (await roster()).map(({ kind, online }) => `${kind} ${online}`).join();
  await eventually("both are in the roster", async () => (await kinds()) === `echo true,${KIND} true,manifest true`);
  const [echo, standIn] = await roster();
  assert.notEqual(echo.node, standIn.node);
  assert.equal((await both.get(`/machines/${standIn.node}/capabilities`)).agents[0].kind, KIND);
  assert.equal((await both.post(`/machines/${standIn.node}/mcp`, {})).status, 404);

  symlinkSync("/bin/true", join(owner.cwd, "later"));
  await eventually("a kind that is installed appears", async () => (await kinds()).endsWith("later true"));
  unlinkSync(join(owner.cwd, "later"));
  await eventually("one that is removed goes offline", async () => (await kinds()).endsWith("later false"));

  await both.stop();
  const guarded = new User(test, device, "", { PURSER_HOME: first.user.home, PURSER_SERVICE_TOKEN: "s3cret" });
  const { url } = await guarded.start("connect", "--port", "0");
  const status = async (path, headers) => (await fetch(url + path, { headers })).status;
  assert.deepEqual([await status("/roster"), await status("/mcp"), await status("/")], [401, 401, 200]);
  assert.equal(await status("/capabilities", { Authorization: "Bearer s3cret" }), 200);
});
