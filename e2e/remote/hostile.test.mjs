// What a hostile relay, a stale link, a device that oversteps and an agent on the machine cannot do.
import assert from "node:assert/strict";
import { createHash, generateKeyPairSync, randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { RELAY_HOST, assertNoWayIn, device, machine, relay } from "./network.mjs";
import * as world from "./world.mjs";

const { DEPLOY, KIND, RELAY, STAND_IN_CONFIG, User, connect, eventually, postOnMachine } = world;
const SERVE = ["serve", "--port", "0", "--relay", RELAY];

async function startHostileRelay(test) {
  const command = [process.execPath, world.projectFile("e2e/remote/hostile-relay.mjs"), RELAY_HOST];
  const program = world.start(test, relay, command, { stdio: ["ignore", "pipe", "pipe", "ipc"] });
  await program.firstLine();
  return async (order, plan) => {
    program.child.send({ order, ...plan });
    return (await once(program.child, "message"))[0];
  };
}

test("a hostile relay learns nothing, and has nothing done twice", async (test) => {
  const hostile = await startHostileRelay(test);
  const owner = new User(test, machine, STAND_IN_CONFIG);
  const service = await owner.start(...SERVE, "--pair", "approve");
  const port = await connect(test, service.pair_link);
  assertNoWayIn();

  const prompts = [];
  for (const attack of ["replay", "reorder", "alter", "drop"]) {
    // A request and its answer are three frames each: a head, a body and an end.
    for (const [direction, skip] of [["up", 1], ["up", 2], ["down", 0], ["down", 1]]) {
      prompts.push(`say the password is swordfish ${prompts.length}`);
      await hostile("arm", { attack, direction, skip });
      const order = { session_id: "s", agent: KIND, prompt: prompts.at(-1), queue: true };
      assert.equal((await port.post("/execute", order)).status, 202);
      assert.equal((await hostile("state")).isArmed, false);
    }
  }
  await hostile("arm", { attack: "drop", direction: "down", skip: 2 });
  const events = await port.transcript("s");
  assert(events.every(({ id }, place) => id === place + 1));
  assert.deepEqual(
    events.filter(({ type }) => type === "user_prompt_submit").map(({ prompt }) => prompt),
    prompts,
  );

  const approval = await port.plan("first", DEPLOY);
  await hostile("arm", { attack: "alter", direction: "down", skip: 1 });
  assert.equal((await port.post("/sessions/first/respond", approval)).status, 200);
  assert.equal((await port.transcript("first")).at(-1).status, "completed");

  const { request_id } = await port.plan("second", DEPLOY.replace("blog", "shop"));
  const { replayed } = await hostile("replay");
  assert(replayed.length > prompts.length / 2, "the meddling ended channels");
  assert.deepEqual(new Set(replayed), new Set([1]), "a replay gets the handshake's answer, and nothing more");
  assert.equal((await port.snapshot("second")).pending_requests[0].request_id, request_id);
  assert.equal((await port.snapshot("s")).turns, prompts.length);
  assert.deepEqual(await owner.leases(), ["blog LEASE_STATE_ACTIVE"]);
  assert.equal((await owner.json("devices")).devices.length, 1);

  const record = Buffer.from((await hostile("record")).record, "hex");
  const [, , machineKey, secret] = service.pair_link.split("#")[1].split(".");
  const words = ["swordfish", KIND, "manifest", "nginx", "execute", service.approval_key, port.approval_key];
  const keys = [machineKey, secret].flatMap((key) => [key, Buffer.from(key, "base64url")]);
  assert(record.length > 20_000);
  for (const hidden of [...words, ...keys]) assert(!record.includes(hidden), `the record holds ${hidden}`);
});

test("a spent link, a revoked device and a device that may only drive are refused", async (test) => {
  await startHostileRelay(test);
  const owner = new User(test, machine, STAND_IN_CONFIG);
  const service = await owner.start(...SERVE, "--pair", "drive");
  const port = await connect(test, service.pair_link);
  const reasonFor = async (link) => (await new User(test, device).json("connect", link, "--port", "0")).error.details.reason;
  assert.equal(await reasonFor(service.pair_link), "LINK_SPENT");

  const approval = await port.plan("plan", DEPLOY);
  const refusal = await port.post("/sessions/plan/respond", approval);
  assert.match(`${refusal.status} ${refusal.error.message}`, /^403 this device was paired to drive/);
  const order = { agent: KIND, prompt: "run", permission_mode: "allow_all" };
  assert.equal((await port.post("/execute", order)).status, 403);

  const stream = port.events("plan");
  await stream.next();
  const [{ id }] = (await owner.json("devices")).devices;
  await owner.json("devices", "revoke", id);
  await assert.rejects(async () => {
    for await (const event of stream) assert(event.id);
  }, /terminated/);
  await port.stop();
  assert.equal((await (await connect(test, null, port.user)).get("/capabilities")).error.code, "DEVICE_REVOKED");
  assert.deepEqual(await owner.leases(), []);

  await service.stop();
  writeFileSync(join(owner.home, "config.toml"), "remote.link_seconds = 1");
  const brief = await owner.start(...SERVE, "--pair", "drive");
  const madeBy = Date.now();
  await eventually("the link is old", () => Date.now() - madeBy > 1000);
  assert.equal(await reasonFor(brief.pair_link), "LINK_SPENT");
});

test("an agent, which has the user's files and ports, cannot enrol itself to approve", async (test) => {
  await world.startRelay(test);
  const owner = new User(test, machine);
  let service = await owner.start(...SERVE, "--pair", "approve");
  const phone = await connect(test, service.pair_link);
  const guess = "a-guess-at-the-approval-key";

  for (const approval_key of [undefined, guess]) {
    assert.equal(postOnMachine(`${service.url}/devices/links`, { scope: "watch", approval_key }).status, 403);
  }

  const adapter = ["adapter", "--relay", RELAY, "--service", service.url, "--pair", "approve"];
  assert.match((await owner.json(...adapter)).error.message, /another adapter/);
  const ownAdapter = await new User(test, machine, "", { PURSER_APPROVAL_KEY: guess }).start(...adapter);
  const throughOwnAdapter = await connect(test, ownAdapter.pair_link);
  const approval = await throughOwnAdapter.plan("first", DEPLOY);
  assert.equal((await throughOwnAdapter.post("/sessions/first/respond", approval)).status, 403);

  // It writes a device's file for a key of its own, with the signature of the real one.
  const onlyFile = (folder) => JSON.parse(readFileSync(join(folder, readdirSync(folder)[0])));
  const { d: private_key, x: key } = generateKeyPairSync("x25519").privateKey.export({ format: "jwk" });
  const id = createHash("sha256").update(key, "base64url").digest("hex").slice(0, 16);
  const shared_key = randomBytes(32).toString("base64url");
  const devices = join(owner.home, "remote/devices");
  writeFileSync(join(devices, `${id}.json`), JSON.stringify({ ...onlyFile(devices), id, key, shared_key }));
  const accomplice = new User(test, device);
  const pairing = { ...onlyFile(join(phone.user.home, "machines")), private_key, shared_key };
  mkdirSync(join(accomplice.home, "machines"));
  writeFileSync(join(accomplice.home, `machines/${pairing.machine}.json`), JSON.stringify(pairing));
  const beforeRestart = await connect(test, null, accomplice);
  assert.equal((await beforeRestart.get("/capabilities")).error.code, "DEVICE_REVOKED");

  await service.stop();
  service = await owner.start(...SERVE);
  assert.equal(service.pair_link, null);
  const forged = await connect(test, null, accomplice);
  await forged.until(true);
  const second = await forged.plan("second", DEPLOY);
  assert.match((await forged.post("/sessions/second/respond", second)).error.message, /wallet has not signed/);
  assert.deepEqual(await owner.leases(), []);
  await phone.until(true);
  await phone.snapshot("second");
  assert.equal((await phone.post("/sessions/second/respond", { ...second, approval_key: phone.approval_key })).status, 200);
});
