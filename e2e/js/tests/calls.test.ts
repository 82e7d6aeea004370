// Options, errors, signals and callbacks that misbehave.
import assert from "node:assert/strict";
import { test } from "node:test";

import {
  closeLease,
  deployApp,
  loadChainDenomMap,
  manageDomain,
  PurserError,
  resume,
  troubleshootDeployment,
  up,
  withRetry,
} from "purser";
import type { AppDeploySpec, DeployAppCallbacks, ServiceSpec } from "purser";

import { failure, never, rootCause, run, scratch, serve, SPEC } from "./support.js";

const NO_LEASE = { leaseUuid: "00000000-0000-4000-8000-000000000000" };

test("bad input is refused by name, before any request", async (t) => {
  const { options, network, signer } = await serve(t);
  const fetchFn = t.mock.fn(fetch);
  const { getAccounts, signDirect } = signer;
  const cases: [options: object, message: RegExp, spec?: unknown][] = [
    [{ network: undefined }, /`network` must be/],
    [{ network: undefined, clientManager: {} }, /`clientManager` must be/],
    [{ network: { ...network, rpcUrl: "ftp://127.0.0.1" } }, /`rpcUrl`/],
    [{ network: { ...network, gasPrice: "1MFX" } }, /`gasPrice`/],
    [{ network: { ...network, gasMultiplier: 0.5 } }, /multiplier/],
    [{ network: { ...network, maxGas: 0 } }, /`maxGas`/],
    [{ network: { ...network, addressPrefix: "cosmos" } }, /start with `cosmos`/],
    ...[0, -1, 1.5, 2 ** 31, NaN, Infinity, "5"].map((timeout): [object, RegExp] => [{ timeout }, /timeout is from/]),
    [{ fredCompatibility: "v9" }, /Fred compatibility/],
    [{ acceptRisks: ["all"] }, /not a risk/],
    [{ fund: "lots" }, /not an amount/],
    [{ imageCheck: "off" }, /`imageCheck`/],
    [{ sizesWithDisk: "docker-small" }, /`sizesWithDisk`/],
    [{ signal: true }, /`signal`/],
    [{ journal: {} }, /`journal`/],
    [{ journal: "disk" }, /`journal`/],
    [{ dataDir: "$HOME/data" }, /only a shell/],
    [{ signer: { getAccounts } }, /signDirect/],
    [{ signer: { getAccounts, signDirect } }, /signArbitrary/],
    [{}, /port/, { ...SPEC, port: 0 }],
    [{}, /must be an object/, null],
    [{}, /not plain data/, { ...SPEC, env: new Map([["A", "1"]]) }],
    [{}, /not plain data/, { ...SPEC, port: 80n }],
    [{}, /surrogate/, { ...SPEC, env: { A: "\ud800" } }],
  ];
  for (const [more, message, spec = SPEC] of cases) {
    await failure(deployApp(spec as AppDeploySpec, {}, { ...options, fetchFn, ...more }), "INVALID_CONFIG", message);
  }
  const quiet = { ...options, fetchFn };
  await failure(deployApp(SPEC, { onPlan: "confirm" } as never, quiet), "INVALID_CONFIG", /`onPlan`/);
  await failure(deployApp(SPEC, {}, undefined as never), "INVALID_CONFIG", /options/);
  await failure(up(SPEC, {}, undefined as never), "INVALID_CONFIG", /options/);
  await failure(up({ services: { web: { image: "nginx:1.27" } } }, {}, quiet), "INVALID_CONFIG", /no name/);
  await failure(closeLease({ leaseUuid: "7" }, {}, quiet), "INVALID_CONFIG", /not a lease id/);
  await failure(manageDomain({ action: "set", ...NO_LEASE } as never, {}, quiet), "INVALID_CONFIG", /fqdn/);
  await failure(deployApp(SPEC, {}, { network, fetchFn, imageCheck: false }), "WALLET_NOT_CONNECTED");
  assert.equal(fetchFn.mock.callCount(), 0);
});

test("the type of a spec has the keys that the core knows", async (t) => {
  const { options } = await serve(t);
  const known = async (spec: object) => {
    const { message } = await failure(deployApp(spec as AppDeploySpec, {}, options), "INVALID_CONFIG");
    return /use one of (.*)/.exec(message)?.[1]?.match(/\w+/g)?.sort();
  };
  type KeysOf<T> = T extends unknown ? keyof T : never;
  const container = {
    ...{ image: 0, replicas: 0, env: 0, labels: 0, command: 0, args: 0, user: 0, init: 0, tmpfs: 0, volumes: 0 },
    ...{ expose: 0, stop_grace_period: 0, depends_on: 0, health_check: 0, size: 0 },
    ...{ files: 0, working_dir: 0, job: 0, jobs: 0, supervise: 0 },
  };
  const service: Record<keyof ServiceSpec, number> = { ...container, ports: 0 };
  const app: Record<KeysOf<AppDeploySpec>, number> = {
    ...service,
    ...{ name: 0, skuUuid: 0, providerUuid: 0, storage: 0, customDomain: 0, serviceName: 0, services: 0, port: 0 },
    backup: 0,
  };
  const odd = { image: "nginx:1.27", size: "docker-nano", zzzzzzzz: 1 };
  assert.deepEqual(await known({ ...odd, port: 80 }), Object.keys(app).sort());
  assert.deepEqual(await known({ services: { web: odd } }), Object.keys(service).sort());
});

test("a signal or a timeout interrupts a prompt, and nothing is sent", async (t) => {
  const { options, signer, leases } = await serve(t);
  const reason = new Error("the person left");
  for (const moment of ["before", "onPlan", "onConfirm", "user_confirmed", "signDirect"]) {
    const controller = new AbortController();
    const stall = <T>(name: string, answer: T) => (name === moment ? (controller.abort(reason), never()) : answer);
    const kinds: string[] = [];
    const callbacks: DeployAppCallbacks = {
      onPlan: async () => stall("onPlan", "confirm" as const),
      onConfirm: async () => stall("onConfirm", "yes" as const),
      onProgress: ({ kind }) => stall(kind, kinds.push(kind)),
    };
    const signDirect: typeof signer.signDirect = (...args) => stall("signDirect", signer.signDirect(...args));
    void stall("before", 0);
    const stoppable = { ...options, signal: controller.signal, signer: { ...signer, signDirect } };
    const error = await failure(deployApp(SPEC, callbacks, stoppable), "OPERATION_CANCELLED", /Nothing was sent/);
    assert.deepEqual([error.details.reason, error.details.sent, error.cause], ["aborted", false, reason], moment);
    assert.deepEqual(
      kinds.filter((kind) => kind === "cancelled"),
      ["cancelled"],
      moment,
    );
  }
  const walletProvider = { getAddress: never, getSigner: never };
  for (const more of [{}, { fetchFn: never }, { walletProvider }]) {
    const late = await failure(
      deployApp(SPEC, { onPlan: never }, { ...options, ...more, timeout: 500 }),
      "OPERATION_CANCELLED",
    );
    assert.equal(late.details.reason, "timeout");
  }
  assert.deepEqual(await leases(), {});
});

test("a signal after the broadcast names the lease, and resume finishes it", async (t) => {
  const { options, leases } = await serve(t);
  const controller = new AbortController();
  const onProgress: DeployAppCallbacks["onProgress"] = ({ kind }) => kind === "transaction_sent" && controller.abort();
  const stopped = deployApp(SPEC, { onProgress }, { ...options, signal: controller.signal });
  const { details } = await failure(stopped, "OPERATION_CANCELLED");
  assert.equal(details.partial, true);
  const [resumed, ...rest] = await resume({}, options);
  assert.deepEqual(
    [resumed?.operationId, resumed?.result?.leaseUuid, rest],
    [details.operation_id, details.lease_uuid, []],
  );
  assert.deepEqual(await leases(), { [String(details.lease_uuid)]: "ACTIVE" });
});

test("an observer that fails changes nothing, and a prompt that fails is the cause", async (t) => {
  const { options } = await serve(t);
  const thrown = new Error("hunter2");
  const throwing = () => {
    throw thrown;
  };
  const error = await failure(deployApp(SPEC, { onPlan: throwing }, options), "OPERATION_CANCELLED", /`onPlan`/);
  assert.equal(error.cause, thrown);
  assert.doesNotMatch(JSON.stringify(error), /hunter2/);

  t.mock.method(console, "warn", () => {});
  const result = await deployApp(SPEC, { onProgress: throwing, onComplete: () => Promise.reject(thrown) }, options);
  assert.equal(result.leaseState, "LEASE_STATE_ACTIVE");
  const onFailure = t.mock.fn<(failure: unknown) => void>(throwing);
  const missing = await failure(troubleshootDeployment(NO_LEASE, { onFailure }, options), "QUERY_FAILED");
  assert.deepEqual(
    onFailure.mock.calls.map((call) => call.arguments),
    [[{ reason: missing.message }]],
  );
});

test("fetchFn makes every request, and its failure is classified and kept", async (t) => {
  const { options, network } = await serve(t);
  const native = fetch;
  const urls: string[] = [];
  t.mock.method(globalThis, "fetch", () => assert.fail("the global fetch was used"));
  const fetchFn: typeof fetch = (input, init) => (urls.push(String(input)), native(input, init));
  await deployApp(SPEC, {}, { ...options, fetchFn });
  assert.ok(urls.some((url) => url.endsWith("/data")) && urls.includes(new URL(network.rpcUrl).href));

  const thrown = Object.assign(new Error(`no answer from ${new URL("?key=hunter3", network.rpcUrl)}`), {
    code: "ENOTFOUND",
  });
  const headers: unknown[] = [];
  const failing: typeof fetch = (_, init) => {
    headers.push(new Headers(init?.headers).get("authorization"));
    return Promise.reject(new TypeError("fetch failed", { cause: thrown }));
  };
  const secret = { ...network, rpcUrl: `${network.rpcUrl.replace("//", "//me:hunter%402@")}?key=hunter3` };
  const error = await failure(
    troubleshootDeployment(NO_LEASE, {}, { network: secret, fetchFn: failing }),
    "QUERY_FAILED",
  );
  assert.deepEqual([error.details.transportCode, error.retryable, rootCause(error)], ["ENOTFOUND", false, thrown]);
  assert.equal(headers[0], `Basic ${btoa("me:hunter@2")}`);
  assert.doesNotMatch(JSON.stringify(error), /hunter/);
});

test("a redirect and an endless reply are refused", async (t) => {
  const { network } = await serve(t);
  const endless = () => new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(1 << 20)) });
  const replies = { EBLOCKED: () => Response.redirect(network.rpcUrl, 307), EMSGSIZE: () => new Response(endless()) };
  for (const [code, reply] of Object.entries(replies)) {
    const lookup = manageDomain(
      { action: "lookup", fqdn: "a.example.com" },
      {},
      { network, fetchFn: async () => reply() },
    );
    assert.equal((await failure(lookup, "QUERY_FAILED")).details.transportCode, code);
  }
});

test("withRetry repeats what failed in passing, and never what may have paid", async () => {
  const attempts = async (error: unknown) => {
    let count = 0;
    const operation = () => (count++, Promise.reject(error));
    await assert.rejects(withRetry(operation, { config: { baseDelayMs: 1 } }), (thrown) => thrown === error);
    return count;
  };
  const coded = (code: string, details?: object, cause?: unknown) =>
    Object.assign(new Error(code, { cause }), { code, details });
  const reset = coded("ECONNRESET");
  const cases: [unknown, number][] = [
    [new TypeError("fetch failed", { cause: reset }), 4],
    [new PurserError({ code: "QUERY_FAILED", message: "", retryable: true }), 4],
    [coded("QUERY_FAILED", { httpStatus: 503 }), 4],
    [coded("QUERY_FAILED", { httpStatus: 500, grpcCode: 2 }), 1],
    [coded("QUERY_FAILED", { httpStatus: 503 }, coded("QUERY_FAILED", { sent: true })), 1],
    [new Error("wrapped", { cause: new PurserError({ code: "TX_FAILED", message: "" }, reset) }), 1],
    [coded("TX_FAILED", {}, reset), 1],
    [Object.assign(coded("TX_FAILED", undefined, reset), { name: "ManifestMCPError" }), 1],
    [coded("ECONNRESET", undefined, coded("ENOTFOUND")), 1],
    [new Error("anything else"), 1],
    ["not even an error", 1],
  ];
  for (const [error, expected] of cases) assert.equal(await attempts(error), expected, String(error));

  let count = 0;
  assert.equal(
    await withRetry(async () => (count++ ? "done" : Promise.reject(reset)), { config: { baseDelayMs: 1 } }),
    "done",
  );
  const controller = new AbortController();
  const options = {
    signal: controller.signal,
    config: { baseDelayMs: 1e9, maxDelayMs: 1e9 },
    onRetry: () => controller.abort(),
  };
  await assert.rejects(
    withRetry(() => Promise.reject(reset), options),
    { name: "AbortError" },
  );
});

test("a chain data file that is a pipe gives a warning, and no wait", async (t) => {
  const folder = await scratch(t);
  await run("mkfifo", [`${folder}/chain.json`]);
  const warn = t.mock.method(console, "warn", () => {});
  assert.equal((await loadChainDenomMap(`${folder}/chain.json`)).raw, null);
  assert.match(String(warn.mock.calls[0]?.arguments[0]), /not an ordinary file/);
});
