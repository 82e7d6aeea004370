// The image check, against a stand-in for a registry. Every address here leads to this test's own servers.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test, type TestContext } from "node:test";

import { deployApp, plan, up } from "purser";

import { failure, listen, serve } from "./support.js";

function digestOf(text: string): string {
  return `sha256:${createHash("sha256").update(text).digest("hex")}`;
}

/** It has the image `app:1`. As public registries do, it redirects a request for a blob to another host. */
async function registry(t: TestContext) {
  const state = { build: 1, blobOrigin: "", requests: 0 };
  const configuration = () =>
    JSON.stringify({ os: "linux", architecture: "amd64", config: { Volumes: { "/data": {} } }, build: state.build });
  const blobs = await listen(t, (_, reply) => reply.end(configuration()));
  const { port } = await listen(t, ({ url = "" }, reply) => {
    state.requests++;
    if (url === "/v2/app/manifests/1") {
      const config = { mediaType: "application/vnd.oci.image.config.v1+json", digest: digestOf(configuration()) };
      reply.end(JSON.stringify({ schemaVersion: 2, config, layers: [] }));
    } else if (url.startsWith("/v2/app/blobs/")) {
      reply.writeHead(307, { location: `${state.blobOrigin}/blob` }).end();
    } else {
      reply.writeHead(404).end(JSON.stringify({ errors: [{ code: "MANIFEST_UNKNOWN" }] }));
    }
  });
  const host = `127.0.0.1:${port}`;
  return Object.assign(state, { blobs, blobOrigin: `http://127.0.0.1:${blobs.port}`, host, image: `${host}/app:1` });
}

const SPEC = { name: "blog", port: 80, size: "docker-small", volumes: ["/srv"] };

test("by default an image is read through a redirect, and `imageCheck: false` asks nothing", async (t) => {
  const { options } = await serve(t);
  const images = await registry(t);
  const spec = { ...SPEC, image: images.image };
  await plan(spec, {}, options);
  assert.equal(images.requests, 0);

  for (const operation of [up, deployApp]) {
    const checking = operation(spec, {}, { ...options, imageCheck: undefined, acceptRisks: ["likely-rejected"] });
    assert.equal((await failure(checking, "OPERATION_CANCELLED", /\/srv/)).details.risk, "ephemeral-data");
  }
});

test("a redirect passes the address guard, and one that a fetchFn followed is not believed", async (t) => {
  const { options } = await serve(t);
  const images = await registry(t);
  const spec = { ...SPEC, image: images.image };
  const following: typeof fetch = (input, init) => fetch(input, { ...init, redirect: "follow" });
  const followed = await plan(spec, {}, { ...options, imageCheck: true, fetchFn: following });
  assert.match(followed.text, /a redirect, which is never followed/);

  const connections = images.blobs.connections;
  images.blobOrigin = `https://0.0.0.0:${images.blobs.port}`;
  for (const fetchFn of [undefined, fetch]) {
    const { text } = await plan(spec, {}, { ...options, imageCheck: true, fetchFn });
    assert.match(text, /private or reserved/);
  }
  assert.equal(images.blobs.connections, connections);
});

test("a missing image is a warning on the sandbox, and an error on any other network", async (t) => {
  const { options, network } = await serve(t);
  const spec = { ...SPEC, volumes: [], image: `${(await registry(t)).image}-absent` };
  assert.match((await plan(spec, {}, { ...options, imageCheck: true })).warnings.join(), /1-absent/);

  const chainId = "another-chain";
  const renaming: typeof fetch = async (input, init) => {
    const reply = await fetch(input, init);
    return new Response((await reply.text()).replaceAll(network.chainId, chainId), { status: reply.status });
  };
  const elsewhere = { ...options, network: { ...network, chainId }, fetchFn: renaming, imageCheck: true };
  const { hint } = await failure(plan(spec, {}, elsewhere), "INVALID_CONFIG", /1-absent/);
  assert.match(String(hint), /`imageCheck: false`/);
});

test("`pull` follows a tag that has moved", async (t) => {
  const { options } = await serve(t);
  const images = await registry(t);
  // Providers pull from few registries, so the stand-in answers in the place of one of those.
  const spec = { ...SPEC, volumes: ["/data"], image: "ghcr.io/app:1" };
  const fetchFn: typeof fetch = (input, init) => {
    const url = new URL(String(input));
    return fetch(url.protocol === "https:" ? `http://${images.host}${url.pathname}` : url, init);
  };
  const checking = { ...options, imageCheck: true, fetchFn };
  await up(spec, {}, checking);
  images.build++;
  assert.equal((await up(spec, {}, checking)).action, "unchanged");
  assert.equal((await up(spec, {}, { ...checking, pull: true })).action, "updated");
});
