// The functions that are generated from the operations' declarations.
import assert from "node:assert/strict";
import { test } from "node:test";

import {
  catalog,
  clearDomain,
  credit,
  doctor,
  down,
  fundCredit,
  history,
  list,
  logs,
  lookUpDomain,
  plan,
  PurserError,
  releases,
  restart,
  restore,
  resume,
  rollback,
  setDomain,
  status,
  up,
  webAddress,
} from "purser";
import type { OperationCallbacks } from "purser";

import { failure, never, serve, SPEC, Witness } from "./support.js";

const BLOG = { name: "blog", image: SPEC.image, port: SPEC.port };
const app = "blog";

test("an app is planned, run, read, changed and ended by its name, with the JSON that the types say", async (t) => {
  const { options, network, leases } = await serve(t);
  const witness = new Witness();
  const { note } = witness;
  const planned = note("PlanResult", await plan(BLOG, {}, options));
  assert.equal(planned.services[0]?.size, "docker-nano");
  assert.deepEqual(await leases(), {});

  const { leaseUuid, urls } = note("UpResult", await up(BLOG, {}, options));
  const listed = note("ListResult", await list({}, {}, options));
  assert.deepEqual(
    listed.map((one) => [one.name, one.leaseUuid]),
    [["blog", leaseUuid]],
  );
  assert.equal(note("StatusResult", await status({ app }, {}, options)).running, true);
  assert.equal(note("WebAddressResult", await webAddress({ app: leaseUuid }, {}, options)).url, urls[0]);
  assert.equal(note("DoctorResult", await doctor({ app }, {}, options)).findings[0]?.severity, "note");
  const lastLines = Object.values(note("LogsResult", await logs({ app, tail: 1 }, {}, options)).logs);
  assert.deepEqual(
    lastLines.map((log) => log.trimEnd().split("\n").length),
    [1],
  );

  await up({ ...BLOG, image: "traefik/whoami:v1.11" }, {}, options);
  assert.equal(note("RollbackResult", await rollback({ app }, {}, options)).release, 3);
  assert.equal(note("RestartResult", await restart({ app, waitTime: "1m" }, {}, options)).release, 4);
  const versions = note("ReleasesResult", await releases({ app }, {}, options)).releases;
  assert.deepEqual(
    versions.map(({ images }) => Object.values(images)[0]),
    [SPEC.image, "traefik/whoami:v1.11", SPEC.image, SPEC.image],
  );

  const fqdn = "blog.example.com";
  assert.match(note("SetDomainResult", await setDomain({ app, fqdn }, {}, options)).dns.join(), /blog\.example\.com/);
  const holder = note("LookUpDomainResult", await lookUpDomain({ fqdn }, {}, { network }));
  assert.deepEqual(holder, { action: "lookup", fqdn, lease: { leaseUuid } });
  assert.equal(note("ClearDomainResult", await clearDomain({ app }, {}, options)).action, "clear");

  const ending = down({ app }, {}, { ...options, acceptRisks: ["data-loss"] });
  assert.equal(note("DownResult", await ending).finalState, "LEASE_STATE_CLOSED");
  assert.deepEqual(await list({}, {}, options), []);
  assert.equal(note("ListResult", await list({ all: true }, {}, options)).length, 1);
  assert.equal(note("HistoryResult", await history({}, {}, options))[0]?.name, "blog");
  note("CatalogResult", await catalog({}, {}, { network }));
  note("FundCreditResult", await fundCredit({ amount: "1PWR" }, {}, options));
  note("CreditResult", await credit({}, {}, options));
  await witness.checkTypes("seen-in-operations.ts");
});

test("a closed app is restored with its data, and buys the credit that the call states", async (t) => {
  const { options, leases } = await serve(t, "--retention");
  const closed = await up({ ...BLOG, volumes: ["/data"] }, {}, options);
  const refused = await failure(down({ app }, {}, options), "OPERATION_CANCELLED");
  assert.match(String(refused.hint), /`acceptRisks: \["data-loss"\]`/);
  await down({ app }, { onConfirm: async () => "yes" }, options);

  const witness = new Witness();
  const restored = witness.note("RestoreResult", await restore({ app, fund: "2PWR" }, {}, options));
  assert.equal(restored.sourceLeaseUuid, closed.leaseUuid);
  assert.deepEqual(await leases(), { [closed.leaseUuid]: "CLOSED", [restored.leaseUuid]: "ACTIVE" });
  await witness.checkTypes("seen-in-restore.ts");
});

test("a spec needs no name or size, and options give either", async (t) => {
  const { options } = await serve(t);
  const { skus } = await catalog({}, {}, options);
  const small = skus.find(({ name }) => name === "docker-small")?.skuUuid ?? assert.fail();
  const nano = skus.find(({ name }) => name === "docker-nano")?.skuUuid ?? assert.fail();
  const sizeOf = async (spec: object, size?: string) =>
    (await plan({ ...BLOG, ...spec }, {}, { ...options, size })).services[0]?.size;
  assert.equal(await sizeOf({}, small), "docker-small");
  assert.equal(await sizeOf({ size: small }), "docker-small");
  assert.equal(await sizeOf({ skuUuid: nano }, "docker-large"), "docker-large");

  const whoami = { image: "traefik/whoami:v1.11", ports: { "80/tcp": {} } };
  assert.equal((await up(whoami, {}, options)).name, "whoami");
  assert.equal((await up(whoami, {}, { ...options, name: "other", size: "docker-small" })).name, "other");
  assert.equal((await up(whoami, {}, { ...options, name: "other" })).action, "unchanged");
});

test("`sizesWithDisk` says which size a service with data gets", async (t) => {
  const { options } = await serve(t);
  const sizeWith = async (sizesWithDisk: string[]) =>
    (await plan({ ...BLOG, volumes: ["/data"] }, {}, { ...options, sizesWithDisk })).services[0]?.size;
  assert.deepEqual([await sizeWith([]), await sizeWith(["docker-nano"])], ["docker-small", "docker-nano"]);
});

test("credit is bought only as the call states, and a callback can decline it", async (t) => {
  const { options } = await serve(t);
  const inWallet = async () => {
    const { walletBalances } = await credit({}, {}, options);
    return BigInt(walletBalances.find(({ denom }) => denom.endsWith("upwr"))?.amount ?? assert.fail());
  };
  const before = await inWallet();
  const declining: OperationCallbacks = { onConfirm: async () => "no" };
  await failure(fundCredit({ amount: "2PWR" }, declining, options), "OPERATION_CANCELLED");
  // An hour of these is more than the sandbox's wallet has in credit.
  const dear = { ...BLOG, size: "docker-large", replicas: 500 };
  const { details, hint } = await failure(up(dear, {}, options), "OPERATION_CANCELLED");
  assert.ok(details.approval_needed && details.funding);
  assert.match(String(hint), /`fund: "[\d.]+PWR"`/);
  assert.equal(await inWallet(), before);

  await fundCredit({ amount: "2PWR" }, {}, options);
  await up(BLOG, {}, { ...options, fund: "3PWR" });
  assert.equal((before - (await inWallet())) / 1_000_000n, 5n);
});

test("a wrong argument is refused by the name that a program writes", async (t) => {
  const { options } = await serve(t);
  const fetchFn = t.mock.fn(fetch);
  const cases: [args: unknown, message: RegExp, hint: RegExp][] = [
    [undefined, /must be an object/, /`\{\}`/],
    [{}, /no app was named/, /`list\(\)`/],
    [{ app: 7 }, /`app` must be a string/, /name/],
    [{ app, waitTime: 7 }, /`waitTime` must be a string/, /90s/],
    [{ app, waitTime: "soon" }, /not a time to wait/, /`waitTime`/],
    [{ app, wait_time: "1m" }, /no argument `wait_time`/, /`waitTime`/],
    [{ app, acceptRisks: [] }, /no argument `acceptRisks`/, /options go in the last/],
  ];
  for (const [args, message, hint] of cases) {
    const error = await failure(restart(args as never, {}, { ...options, fetchFn }), "INVALID_CONFIG", message);
    assert.match(String(error.hint), hint);
  }
  // @ts-expect-error A program has no working folder to take the app from.
  await failure(status({}, {}, { ...options, fetchFn }), "INVALID_CONFIG");
  // @ts-expect-error The first argument is never a file.
  await failure(plan("compose.yaml", {}, { ...options, fetchFn }), "INVALID_CONFIG", /`spec` must be an object/);
  assert.equal(fetchFn.mock.callCount(), 0);
});

test("a hint names a function, in what is thrown and in what resume lists", async (t) => {
  const { options, network } = await serve(t, "--fault", "provider-full");
  const unknown = await failure(plan({ ...BLOG, size: "enormous" }, {}, options), "QUERY_FAILED");
  assert.match(String(unknown.hint), /`catalog\(\)`/);
  assert.match(String((await failure(list({}, {}, { network }), "WALLET_NOT_CONNECTED")).hint), /`signer`/);
  const stuck = await failure(up(BLOG, {}, { ...options, waitTime: "1s" }), "DEPLOY_READINESS_UNCONFIRMED");
  assert.match(String(stuck.hint), /`doctor\(\{ app: "[\w-]+" \}\)`/);
  const [resumed] = await resume({}, { ...options, waitTime: "1s" });
  assert.ok(resumed?.error instanceof PurserError);
  assert.match(String(resumed.error.hint), /`doctor\(/);
});

test("a signal or a timeout stops a read, and the search for an app", async (t) => {
  const { options } = await serve(t);
  const silent = { ...options, fetchFn: never };
  for (const operation of [status, restart]) {
    const late = await failure(operation({ app }, {}, { ...silent, timeout: 300 }), "OPERATION_CANCELLED", /time/);
    assert.equal(late.details.reason, "timeout");
    const controller = new AbortController();
    const reason = new Error("the person left");
    const fetchFn = () => (controller.abort(reason), never());
    const stopping = operation({ app }, {}, { ...options, fetchFn, signal: controller.signal });
    const stopped = await failure(stopping, "OPERATION_CANCELLED");
    assert.deepEqual([stopped.details.reason, stopped.cause], ["aborted", reason]);
  }
});
