import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFile, stat, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { test } from "node:test";

import { closeLease, deployApp, loadChainDenomMap, manageDomain, resume, troubleshootDeployment, up } from "purser";
import type { DeployAppCallbacks, FullPlan, Plan, ProgressEvent } from "purser";

import { failure, run, serve, SPEC, Witness } from "./support.js";

const CLOSING = { acceptRisks: ["data-loss"] } as const;

test("the four flows run with a CosmJS wallet, and their JSON is what the types say", async (t) => {
  const { options, network, folder, leases } = await serve(t, "--start-time", "1s");
  const witness = new Witness();
  const { note, seen } = witness;
  const kinds: string[] = [];
  const callbacks = {
    onConfirm: async (prompt: unknown) => (note("Prompt", prompt), "yes" as const),
    onProgress: (event: ProgressEvent) => kinds.push(note("ProgressEvent", event).kind),
  };
  const spec = {
    customDomain: "first.example.com",
    serviceName: "web",
    size: "docker-medium",
    services: {
      web: { image: "nginx:1.27", ports: { "80/tcp": { ingress: true } }, env: { PASSWORD: "hunter2" } },
      db: { image: "postgres:17", expose: ["5432"] },
    },
  };
  let completed;
  const deploying: DeployAppCallbacks = {
    ...callbacks,
    onPlan: async (plan) => (note("FullPlan", plan), "confirm"),
    onResolveSku: async (candidates) => note("SkuCandidate[]", candidates)[0] ?? assert.fail(),
    onComplete: (result) => (completed = result),
  };
  const result = note("DeployResult", await deployApp(spec, deploying, { ...options, dataDir: folder }));
  const { leaseUuid } = result;
  assert.deepEqual(completed, result);
  assert.equal(result.customDomain, "first.example.com");
  const order = ["sku_ambiguous", "readiness_evaluated", "deployment_plan_rendered", "user_confirmed"];
  order.push("deploy_app_broadcast", "deploy_response_classified", "manifest_saved", "app_ready_confirmed");
  assert.deepEqual([...new Set(kinds.filter((kind) => order.includes(kind)))], order);
  assert.equal(kinds.at(-1), "success_rendered");

  assert.equal(result.manifestPath, join(folder, "manifests", `${leaseUuid}.json`));
  assert.equal((await stat(result.manifestPath)).mode & 0o777, 0o600);
  const saved = JSON.parse(await readFile(result.manifestPath, "utf8"));
  assert.equal(createHash("sha256").update(saved.manifest_json).digest("hex"), saved.meta_hash_hex);

  const domain = async (...call: Parameters<typeof manageDomain>) =>
    note("ManageDomainResult", await manageDomain(...call));
  const [fqdn, serviceName] = ["blog.example.com", "web"];
  assert.deepEqual(
    await domain({ action: "set", leaseUuid, fqdn: "Blog.Example.com", serviceName }, callbacks, options),
    {
      action: "set",
      leaseUuid,
      verified: true,
      finalCustomDomain: fqdn,
    },
  );
  const lookUp = () => domain({ action: "lookup", fqdn }, {}, { network });
  assert.deepEqual(await lookUp(), { action: "lookup", fqdn, lease: { leaseUuid } });
  await domain({ action: "clear", leaseUuid, serviceName }, {}, options);
  assert.deepEqual(await lookUp(), { action: "lookup", fqdn, lease: null });

  const report = note("FullTroubleshootReport", await troubleshootDeployment({ leaseUuid }, {}, options));
  assert.ok(report.markdown.includes(leaseUuid));
  assert.equal(report.findings[0]?.severity, "note");
  const closed = note("CloseLeaseResult", await closeLease({ leaseUuid }, callbacks, options));
  assert.deepEqual(closed, { leaseUuid, finalState: "LEASE_STATE_CLOSED" });
  assert.deepEqual(await leases(), { [leaseUuid]: "CLOSED" });

  note("UpResult", await up({ ...SPEC, name: "flat" }, deploying, { ...options, fund: "1PWR" }));
  const broken = { ...options, signer: { ...options.signer, signArbitrary: () => Promise.reject(new Error("no")) } };
  const onFailure = async (partial: unknown, offered: unknown) => {
    note("PartialFailure", partial);
    note("RecoveryOption[]", offered);
    return undefined;
  };
  await failure(deployApp(SPEC, { ...callbacks, onFailure }, broken as typeof options), "TX_FAILED");
  assert.equal(note("Resumed[]", await resume(callbacks, options))[0]?.outcome, "done");

  assert.doesNotMatch(JSON.stringify(seen), /hunter2/);
  await witness.checkTypes("seen-in-flows.ts");
});

test("a recovery is offered, and carried out", async (t) => {
  const { options, leases } = await serve(t, "--fault", "upload-unavailable=100");
  const onFailure: DeployAppCallbacks["onFailure"] = async (partial, offered) => {
    assert.equal(partial.outcome, "partially_succeeded");
    return offered.find(({ id }) => id === "cancel_lease");
  };
  const { details } = await failure(deployApp(SPEC, { onFailure }, options), "OPERATION_CANCELLED");
  assert.deepEqual([details.recovery_outcome, details.stop_outcome], ["cancel_lease", "cancelled"]);
  assert.deepEqual(await leases(), { [String(details.lease_uuid)]: "REJECTED" });
});

test("a retried domain gives the ordinary result, on the same lease", async (t) => {
  const { options, signer, leases } = await serve(t);
  let signed = 0;
  const signDirect: typeof signer.signDirect = (...args) =>
    ++signed === 2 ? Promise.reject(new Error("Request rejected")) : signer.signDirect(...args);
  const result = await deployApp(
    { ...SPEC, customDomain: "blog.example.com" },
    { onFailure: async () => ({ id: "retry_set_domain" }) },
    { ...options, signer: { ...signer, signDirect } },
  );
  assert.deepEqual([signed, result.customDomain], [3, "blog.example.com"]);
  assert.deepEqual(await leases(), { [result.leaseUuid]: "ACTIVE" });
});

test("after a recovery, up gives its result if the app runs as asked, and deployApp is cancelled", async (t) => {
  const { options, signer, leases } = await serve(t);
  const recovering = () => {
    let isRefusing = true;
    const signArbitrary: typeof signer.signArbitrary = async (...args) => {
      const hasLease = kinds.includes("lease_created");
      if (hasLease && isRefusing) throw new Error("Request rejected");
      return (await signer.signArbitrary?.(...args)) ?? assert.fail();
    };
    const kinds: string[] = [];
    const callbacks: DeployAppCallbacks = {
      onProgress: ({ kind }) => kinds.push(kind),
      onFailure: async () => ((isRefusing = false), { id: "salvage_without_domain" }),
    };
    return [callbacks, { ...options, signer: { ...signer, signArbitrary } }, () => !isRefusing] as const;
  };
  const [callbacks, refusing, hasRecovered] = recovering();
  const app = await up({ ...SPEC, name: "blog" }, callbacks, refusing);
  assert.deepEqual([app.action, hasRecovered()], ["created", true]);
  assert.deepEqual(await leases(), { [app.leaseUuid]: "ACTIVE" });

  const [upstreamCallbacks, upstreamOptions] = recovering();
  const { details } = await failure(deployApp(SPEC, upstreamCallbacks, upstreamOptions), "OPERATION_CANCELLED");
  assert.equal(details.recovery_outcome, "salvage_without_domain");
});

test("a teardown that loses a race keeps its evidence, frozen", async (t) => {
  const { options, signer } = await serve(t, "--fault", "provider-full");
  const stuck = await failure(
    deployApp(SPEC, {}, { ...options, waitForReadyTimeoutMs: 1 }),
    "DEPLOY_READINESS_UNCONFIRMED",
  );
  const leaseUuid = String(stuck.details.lease_uuid);
  const signDirect: typeof signer.signDirect = async () => {
    const elsewhere = { tryLock: async () => () => {}, write: async () => {}, read: async () => [] };
    await closeLease({ leaseUuid }, {}, { ...options, journal: elsewhere });
    throw new Error("Request rejected");
  };
  const { reconciliation } = await closeLease({ leaseUuid }, {}, { ...options, signer: { ...signer, signDirect } });
  assert.ok(reconciliation && Object.isFrozen(reconciliation));
  assert.equal(reconciliation.error.code, reconciliation.errorCode);
  assert.ok(!("error" in JSON.parse(JSON.stringify(reconciliation))));
});

test("up creates an app once, however many ask at a time", async (t) => {
  const { options, leases } = await serve(t);
  const results = await Promise.all([1, 2, 3].map(() => up({ ...SPEC, name: "blog" }, {}, options)));
  assert.deepEqual(results.map(({ action }) => action).sort(), ["created", "unchanged", "unchanged"]);
  assert.deepEqual(Object.values(await leases()), ["ACTIVE"]);
});

test("up updates an app in place, and replaces one whose size has changed", async (t) => {
  const { options, leases } = await serve(t);
  const spec = { ...SPEC, name: "blog" };
  const first = await up(spec, {}, options);
  const updated = await up({ ...spec, env: { A: "1" } }, {}, options);
  assert.deepEqual([updated.action, updated.leaseUuid], ["updated", first.leaseUuid]);
  const replaced = await up({ ...spec, size: "docker-small" }, { onPlan: async () => "confirm" }, options);
  assert.equal(replaced.action, "replaced");
  assert.deepEqual(await leases(), { [first.leaseUuid]: "CLOSED", [replaced.leaseUuid]: "ACTIVE" });
});

test("an absent callback accepts no risk and buys no credit", async (t) => {
  const { options, leases } = await serve(t);
  const risky = { ...SPEC, size: "vault-small", storage: "storage-10g" };
  for (const callbacks of [{}, { onConfirm: async () => "yes" as const }]) {
    const refused = await failure(deployApp(risky, callbacks, options), "OPERATION_CANCELLED");
    assert.deepEqual([refused.details.approval_needed, refused.details.risk], [true, "storage"]);
    assert.match(String(refused.hint), /acceptRisks: \["storage"\]/);
  }
  // An hour of these is more than the sandbox's wallet has in credit.
  const dear = { ...SPEC, size: "docker-large", replicas: 500 };
  assert.ok((await failure(deployApp(dear, {}, options), "OPERATION_CANCELLED")).details.funding);
  await failure(deployApp(dear, {}, { ...options, fund: "0.1PWR" }), "INVALID_CONFIG", /too little/);
  assert.deepEqual(await leases(), {});

  const { leaseUuid } = await deployApp(risky, { onPlan: async () => "confirm" }, options);
  assert.equal(
    (await failure(closeLease({ leaseUuid }, {}, options), "OPERATION_CANCELLED")).details.risk,
    "data-loss",
  );
  await closeLease({ leaseUuid }, {}, { ...options, ...CLOSING });
  await deployApp(risky, {}, { ...options, acceptRisks: ["storage"] });
  assert.deepEqual(Object.values(await leases()).sort(), ["ACTIVE", "CLOSED"]);
});

test("an edit leads to a new plan, and only a yes pays", async (t) => {
  const { options, folder, leases } = await serve(t);
  const plans: Plan[] = [];
  const onPlan: DeployAppCallbacks["onPlan"] = async (plan) =>
    ([{ kind: "replace_spec", spec: SPEC }, { kind: "edit_env", env: { A: "1" } }, "confirm"] as const)[
      plans.push(plan) - 1
    ] ?? "cancel";
  const onConfirm = async () => true as unknown as "yes";
  const inMemory = { ...options, journal: "memory" } as const;
  await failure(deployApp({ ...SPEC, port: 80 }, { onPlan, onConfirm }, inMemory), "OPERATION_CANCELLED", /declined/);
  assert.deepEqual(
    plans.map(({ summary }) => summary.envKeys),
    [[], [], ["A"]],
  );
  assert.match(plans[0]?.text ?? "", /journal is in memory/);
  await failure(deployApp(SPEC, { onPlan }, { ...options, dataDir: folder }), "OPERATION_CANCELLED");
  assert.doesNotMatch(plans[3]?.text ?? assert.fail(), /journal is in memory/);
  await failure(deployApp({ ...SPEC, size: "docker-medium" }, {}, options), "SKU_AMBIGUOUS");
  assert.deepEqual(await leases(), {});
});

test("a denom map names the tokens of a plan, and a file that cannot be used only warns", async (t) => {
  const { options, folder } = await serve(t);
  const chainDataFile = join(folder, "chain.json");
  await writeFile(chainDataFile, '\ufeff{"feeTokens": [\r\n{"denom": "umfx", "symbol": "GOLD"}, {"denom": "x"}, 7]}');
  const map = await loadChainDenomMap(chainDataFile);
  assert.deepEqual(["umfx", "x", "constructor"].map(map.lookup), [{ symbol: "GOLD", exponent: 6 }, null, null]);
  const shown = async (more: object) => {
    let text = "";
    const onPlan = async (plan: FullPlan) => ((text = plan.text), "cancel" as const);
    await failure(deployApp(SPEC, { onPlan }, { ...options, ...more }), "OPERATION_CANCELLED");
    return text;
  };
  assert.match(await shown({ chainDataFile }), /GOLD/);
  const denomMap = { lookup: (denom: string) => (denom === "umfx" ? { symbol: "OWN", exponent: 6 } : null), raw: null };
  assert.match(await shown({ chainDataFile, denomMap }), /OWN/);

  const warn = t.mock.method(console, "warn", () => {});
  await writeFile(chainDataFile, "{");
  for (const path of [chainDataFile, join(folder, "absent.json"), folder]) {
    assert.equal((await loadChainDenomMap(path)).lookup("umfx"), null);
  }
  assert.equal(warn.mock.callCount(), 3);
});

test("the example for Node.js runs, and its process ends by itself", async (t) => {
  const { env, folder, leases } = await serve(t);
  const { stdout } = await run(process.execPath, [resolve("examples/deploy.js")], { env, cwd: folder });
  assert.match(stdout, /Running at https:.*LEASE_STATE_CLOSED\n$/s);
  assert.deepEqual(Object.values(await leases()), ["CLOSED"]);
});
