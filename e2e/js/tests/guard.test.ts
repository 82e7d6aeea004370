// Every address here leads to this test's own server, so a guard that failed would reach nothing else.
import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { deployApp, manageDomain } from "purser";
import { createGuardedFetch } from "purser/guarded-fetch";

import { failure, listen, serve, SPEC } from "./support.js";

const BLOCKED = { code: "EBLOCKED" };

test("this machine is refused under any spelling or name, before a connection is made", async (t) => {
  const server = await listen(t, (_, reply) => reply.end());
  const guarded = createGuardedFetch({ resolve: async () => ["127.0.0.1"] });
  for (const origin of ["http://127.0.0.1", "https://2130706433", "https://[::ffff:7f00:1]", "https://localhost"]) {
    await assert.rejects(guarded(`${origin}:${server.port}`), BLOCKED, origin);
  }
  await assert.rejects(guarded(`https://provider.test:${server.port}`), { ...BLOCKED, message: /on this machine/ });
  await assert.rejects(guarded(`http://provider.test:${server.port}`), { ...BLOCKED, message: /https/ });
  assert.equal(server.connections, 0);
});

test("every address is judged at each connection, and the judged one is dialled", async (t) => {
  const server = await listen(t, (_, reply) => reply.end());
  const answers = [["127.0.0.1"], ["127.0.0.1", "0.0.0.0"], []];
  const guarded = createGuardedFetch({ allowLoopback: true, resolve: async () => answers.shift() ?? assert.fail() });
  const url = `https://provider.test:${server.port}`;
  // The server speaks no TLS.
  await assert.rejects(guarded(url), { code: "EPROTO" });
  await assert.rejects(guarded(url), { ...BLOCKED, message: /0\.0\.0\.0 is a private or reserved/ });
  await assert.rejects(guarded(url), { code: "ENOTFOUND" });
  assert.equal(server.connections, 1);
});

test("it is a fetch that follows no redirect and obeys its signal", async (t) => {
  const { port } = await listen(t, async (request, reply) => {
    if (request.url === "/moved") reply.writeHead(307, { location: "/" }).end();
    else if (request.url === "/empty") reply.writeHead(204).end();
    else if (request.url === "/slow") reply.write("some");
    else reply.writeHead(418, { "x-seen": `${request.method} ${request.headers.accept}` }).end(await text(request));
  });
  const guarded = createGuardedFetch({ allowLoopback: true });
  const origin = `http://localhost:${port}`;
  const reply = await guarded(new Request(origin, { method: "POST", body: "héllo", headers: { accept: "tea" } }));
  assert.deepEqual([reply.status, reply.headers.get("x-seen"), await reply.text()], [418, "POST tea", "héllo"]);
  assert.equal((await guarded(`${origin}/empty`)).status, 204);
  await assert.rejects(guarded(`${origin}/moved`), { ...BLOCKED, message: /redirect/ });
  const controller = new AbortController();
  const body = (await guarded(`${origin}/slow`, { signal: controller.signal })).text();
  controller.abort();
  await assert.rejects(body);
});

test("a flow guards providers by default, and never the node that it was given", async (t) => {
  const { options, network, leases } = await serve(t);
  const lookup = await manageDomain(
    { action: "lookup", fqdn: "a.example.com" },
    {},
    { network, fetchFn: createGuardedFetch() },
  );
  assert.equal(lookup.action, "lookup");
  const off = { allowLoopback: false };
  for (const more of [off, { ...off, fetchFn: fetch }, { fetchFn: createGuardedFetch() }]) {
    await failure(deployApp(SPEC, {}, { ...options, ...more }), "INVALID_CONFIG", /address guard/);
  }
  assert.deepEqual(await leases(), {});
});
