// The exported console in Chromium, at a phone's width. Its Noise meets `snow` in every test but the first.
import assert from "node:assert/strict";
import { createPrivateKey, createPublicKey, verify } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { after, test } from "node:test";

import { launch } from "../browser/chromium.mjs";
import { RELAY_HOST, assertNoWayIn, cutLink, device, machine } from "./network.mjs";
import * as world from "./world.mjs";

const { DEPLOY, RELAY, User, eventually, startRelay } = world;
const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };
const TYPES = { ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".html": "text/html" };

const host = new User(null, device);
await host.json("console", "export", "under/a/path");
const site = createServer((request, response) => {
  const file = join(host.cwd, new URL(request.url, "http://site").pathname.replace(/\/$/, "/index.html"));
  if (!existsSync(file)) return response.writeHead(404).end();
  response.writeHead(200, { "Content-Type": TYPES[extname(file)] ?? "application/json" }).end(readFileSync(file));
});
await once(site.listen(0, "127.0.0.1").unref(), "listening");
const CONSOLE = `http://127.0.0.1:${site.address().port}/under/a/path/`;
const SERVE = ["serve", "--port", "0", "--relay", RELAY, "--console", CONSOLE];
const browser = await launch(RELAY_HOST);
after(() => browser.close());

/** Fails the test if the page throws or breaks its policy. */
async function openPhone(test) {
  const context = await browser.newContext({ reducedMotion: "reduce", permissions: ["notifications"], ...PHONE });
  const faults = [];
  context.setDefaultTimeout(150_000);
  context.on("weberror", (fault) => faults.push(fault.error().stack));
  context.on("console", (message) => /Content.Security|Trusted/i.test(message.text()) && faults.push(message.text()));
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  const page = await context.newPage();
  const button = (name) => page.getByRole("button", { name, exact: typeof name === "string" });
  return {
    page,
    button,
    shows: (text) => page.getByText(text).filter({ visible: true }).last().waitFor(),
    async pair(link, name) {
      await page.goto(link);
      await page.getByLabel("Name of this device").fill("Ada's phone");
      await button("Pair").click();
      await button(`Machines: ${name}, online`).waitFor();
    },
    async send(agent, prompt) {
      await page.getByLabel("Agent", { exact: true }).selectOption(agent);
      await page.getByRole("textbox", { name: "Prompt" }).fill(prompt);
      await button("Send").click();
    },
    async openDevices() {
      await page.locator("#open-menu").click();
      await button("Devices").click();
    },
    /** Checks that nothing is wider than the screen. */
    async look(name) {
      const isWide = () => [document.body, ...document.querySelectorAll("dialog")].some((it) => it.scrollWidth > 390);
      assert.equal(await page.evaluate(isWide), false, name);
      if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
    },
  };
}

test("the page's Noise gives the published vector's bytes", async (test) => {
  const vector = JSON.parse(readFileSync(new URL("noise-vector.json", import.meta.url)));
  const asJwk = (hex) => {
    const key = Buffer.from(`302e020100300506032b656e04220420${hex}`, "hex");
    return createPrivateKey({ key, format: "der", type: "pkcs8" }).export({ format: "jwk" });
  };
  const { page } = await openPhone(test);
  await page.goto(CONSOLE);
  const inputs = [vector, asJwk(vector.init_static), asJwk(vector.init_ephemeral), `${CONSOLE}console/remote/noise.js`];
  const made = await page.evaluate(async ([vector, own, ephemeral, module]) => {
    const { initiate, importSharedKey } = await import(module);
    const bytes = (hex) => Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16));
    const hex = (bytes) => [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
    const pair = async ({ d, ...jwk }) => ({
      privateKey: await crypto.subtle.importKey("jwk", { ...jwk, d }, "X25519", false, ["deriveBits"]),
      publicKey: await crypto.subtle.importKey("jwk", jwk, "X25519", true, []),
    });
    const [first, second, ...rest] = vector.messages;
    const { message, finish } = await initiate({
      prologue: bytes(vector.init_prologue),
      own: await pair(own),
      ephemeral: await pair(ephemeral),
      theirs: bytes(vector.init_remote_static),
      payload: bytes(first.payload),
    });
    const sharedKey = await importSharedKey(bytes(vector.init_psks[0]));
    const { payload, hash, sender, receiver } = await finish(bytes(second.ciphertext), sharedKey);
    const made = [hash, message, payload];
    for (const [place, { payload, ciphertext }] of rest.entries()) {
      made.push(await (place % 2 ? receiver.decrypt(bytes(ciphertext)) : sender.encrypt(bytes(payload))));
    }
    return made.map(hex);
  }, inputs);
  const expected = vector.messages.map(({ payload, ciphertext }, place) => (place % 2 ? payload : ciphertext));
  assert.deepEqual(made, [vector.handshake_hash, ...expected]);
});

test("a phone pairs, prompts claude, is told, approves a deploy and gets one lease", async (test) => {
  await startRelay(test);
  const pushes = world.start(test, machine, [process.execPath, world.projectFile("e2e/remote/push-service.mjs")]);
  const mocks = join(process.env.PURSER_CONFORMANCE_DIR, "tools/agent-mocks");
  const model = world.start(test, machine, [world.PYTHON, world.projectFile("e2e/agents/model.py"), mocks, "true"]);
  const { PATH, HOME, TMPDIR } = process.env;
  const config = `agents.codex.command = ["not-installed"]
    agents.gemini.command = ["not-installed"]
    service.startup_seconds = 150
    remote = { name = "desk", command = ["sh", "-c", "cat >> ../notices"] }`;
  const variables = { PATH, HOME, TMPDIR, PURSER_ALLOW_LOOPBACK: "1", ...JSON.parse(await model.firstLine()) };
  const owner = new User(test, machine, config, variables);
  const compose = "name: blog\nservices:\n  web:\n    image: nginx:1.27\n    ports: ['80:80']\n";
  writeFileSync(join(owner.cwd, "compose.yaml"), compose);
  const service = await owner.start(...SERVE);

  const phone = await openPhone(test);
  const { page, button } = phone;
  // Only the browser's own talk with its maker's push service is replaced.
  await page.addInitScript((endpoint) => {
    PushManager.prototype.getSubscription = async () => null;
    PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
      globalThis.senderKey = [...applicationServerKey];
      return { endpoint };
    };
  }, `${await pushes.firstLine()}/ada`);
  await page.goto(service.pair_link);
  await phone.shows(RELAY_HOST);
  await phone.look("pair");
  assert.equal(page.url(), CONSOLE);
  await phone.pair(service.pair_link, "desk");
  const exportable = await page.evaluate(async () => {
    const result = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const database = await result(indexedDB.open("purser"));
    const [{ own, shared }] = await result(database.transaction("pairings").objectStore("pairings").getAll());
    return [own.privateKey.extractable, shared.extractable];
  });
  assert.deepEqual(exportable, [false, false]);

  const devtools = await page.context().newCDPSession(page);
  const registered = once(devtools, "ServiceWorker.workerRegistrationUpdated");
  await devtools.send("ServiceWorker.enable");
  await registered;
  const workers = [];
  devtools.on("ServiceWorker.workerRegistrationUpdated", ({ registrations }) => workers.push(...registrations));
  await phone.openDevices();
  await page.getByLabel("Notify this device").check();
  await eventually("the machine has the subscription", () => existsSync(join(owner.home, "remote/push")));
  await phone.shows("This device");
  await phone.look("devices");
  await button("Close").click();
  await page.locator("#close-menu").click();

  await phone.send("claude", "mock:deploy");
  await button("Approve").waitFor();
  await phone.look("plan");
  assert.deepEqual(await owner.leases(), []);
  const push = JSON.parse(await eventually("a push is sent", () => pushes.lines[1]));
  assert.deepEqual([push.method, push.url, push.body], ["POST", "/ada", ""]);
  const [, signed, signature, sender] = /^vapid t=(.+)\.(.+), k=(.+)$/.exec(push.headers.authorization);
  const point = Buffer.from(await page.evaluate("senderKey"));
  assert.equal(sender, point.toString("base64url"));
  const [x, y] = [point.subarray(1, 33), point.subarray(33)].map((half) => half.toString("base64url"));
  const key = createPublicKey({ key: { kty: "EC", crv: "P-256", x, y }, format: "jwk" });
  assert(verify("sha256", Buffer.from(signed), { key, dsaEncoding: "ieee-p1363" }, Buffer.from(signature, "base64url")));
  assert.equal(JSON.parse(Buffer.from(signed.split(".")[1], "base64url")).aud, pushes.lines[0]);

  const [{ registrationId, scopeURL }] = workers;
  await devtools.send("ServiceWorker.deliverPushMessage", { origin: new URL(CONSOLE).origin, registrationId, data: "" });
  const shownTitle = async (scope) =>
    (await (await navigator.serviceWorker.getRegistration(scope)).getNotifications())[0]?.title;
  assert.equal(await eventually("the worker shows it", () => page.evaluate(shownTitle, scopeURL)), "desk");

  await button("Approve").click();
  const notices = () => readFileSync(join(owner.cwd, "../notices"), "utf8").trim().split("\n").map(JSON.parse);
  await phone.shows("succeeded");
  await eventually("the command hears of the end", () => notices().length === 2);
  assert.deepEqual(
    notices().map(({ reason, agent, status }) => `${reason} ${agent} ${status}`),
    ["needs_you claude running", "turn_ended claude completed"],
  );
  assert.deepEqual(await owner.leases(), ["blog LEASE_STATE_ACTIVE"]);
  assertNoWayIn();

  await page.goto(`${CONSOLE}#apps`);
  await page.locator("#apps").getByText("blog").first().waitFor();
  await phone.look("apps");
});

test("a phone has two machines, says when it is cut off, and is revoked", async (test) => {
  let relay = await startRelay(test);
  const owner = new User(test, machine, 'remote.name = "desk"');
  const service = await owner.start(...SERVE, "--pair", "drive");
  const python = ["adapter", "--relay", RELAY, "--console", CONSOLE, "--service", await world.startPython(test)];
  const adapter = await new User(test, machine, 'remote.name = "attic"').start(...python);
  const phone = await openPhone(test);
  const { page, button, shows } = phone;
  await phone.pair(service.pair_link, "desk");
  await phone.pair(adapter.pair_link, "attic");

  await phone.send("echo", "said before the outage");
  await page.locator(".prose").getByText("said before the outage").waitFor();
  await relay.stop("SIGKILL");
  await shows(/Cut off from attic: the .*relay/);
  await phone.look("cut-off");
  await phone.send("echo", "typed during it");
  relay = await startRelay(test);
  await page.locator(".prose").getByText("typed during it").waitFor();
  assert.deepEqual((await page.locator(".prose").allInnerTexts()).map((text) => text.trim()), [
    "said before the outage",
    "typed during it",
  ]);
  const mend = cutLink();
  await shows("Cut off from attic: the machine has stopped answering");
  mend();
  await button("Machines: attic, online").waitFor();

  const prompt = page.getByRole("textbox", { name: "Prompt" });
  const drafts = (text) => eventually(`the draft is "${text}"`, async () => (await prompt.inputValue()) === text);
  await page.evaluate(() => (location.hash = ""));
  await shows("What shall we work on?");
  await prompt.fill("meant for the attic");
  await page.reload();
  await drafts("meant for the attic");

  await adapter.stop();
  await button("Machines: attic, offline").click();
  const desk = page.getByRole("link", { name: /^desk Online.* manifest$/ });
  await desk.waitFor();
  await page.getByRole("link", { name: /^attic Shown Offline: the machine is not connected.* echo$/ }).waitFor();
  await phone.look("machines");
  await desk.click();

  await button("Machines: desk, online").click();
  await drafts("");
  await page.getByRole("link", { name: /^attic/ }).click();
  await button("Machines: attic, offline").click();
  await drafts("meant for the attic");
  await button("Forget attic").click();
  await button("Forget attic for good").click();
  await button("Machines: desk, online").waitFor();
  await drafts("");
  await phone.send("manifest", DEPLOY);
  await button("Approve").click();
  await shows("This device was paired to drive");
  await phone.openDevices();
  await button("Revoke Ada's phone").click();
  await button("Revoke Ada's phone for good").click();
  await shows("the machine has revoked this device");
  assert.deepEqual([(await owner.json("devices")).devices, await owner.leases()], [[], []]);

  await page.goto(service.pair_link);
  await button("Pair").click();
  await shows("this link has been used or has expired");
});

test("the machine's own console makes a link, and the console of `connect` approves through it", async (test) => {
  await startRelay(test);
  // A browser must be beside the service to reach it, so this machine is in the device's namespace.
  const owner = new User(test, device, 'remote.name = "desk"');
  const service = await owner.start(...SERVE);
  const [local, remote] = [await openPhone(test), await openPhone(test)];
  await local.page.goto(`${service.url}/#key=${service.approval_key}`);
  await local.openDevices();
  await local.page.getByLabel("What the new device can do").selectOption("approve");
  await local.button("Make a link").click();
  await local.page.getByRole("img", { name: "QR code" }).waitFor();
  await local.look("invite");

  const port = await world.connect(test, await local.page.getByLabel("Pairing link").inputValue());
  await remote.page.goto(`${port.url}/#key=${port.approval_key}`);
  await remote.button("Machines: desk, online").waitFor();
  await remote.send("manifest", DEPLOY);
  const answer = remote.page.waitForRequest("**/respond");
  await remote.button("Approve").click();
  assert.equal((await answer).postDataJSON().card_digest.length, 43);
  await eventually("it is deployed", async () => `${await owner.leases()}` === "blog LEASE_STATE_ACTIVE");

  await local.button(/^Revoke /).click();
  await local.button(/^Revoke .* for good/).click();
  await remote.shows("Cut off from desk: the machine has revoked this device");
});
