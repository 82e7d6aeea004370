// A program written for `@manifest-network/manifest-agent-core`, with only its imports changed.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { closeLease, deployApp, loadWasm, troubleshootDeployment } from "purser";
import type * as Core from "purser";
import { BLOCKED_RANGES_IPV4, createGuardedFetch, type GuardedFetch, isBlocked } from "purser/guarded-fetch";

import { serve, SPEC } from "./support.js";

/** Every type that the package exports. */
export type Exported = [
  ...[Core.AgentCoreRuntime, Core.AppDeploySpec, Core.Coin, Core.CosmosClientManager, Core.WalletProvider],
  ...[Core.CloseLeaseArgs, Core.CloseLeaseCallbacks, Core.CloseLeaseOptions, Core.CloseLeaseResult],
  ...[Core.DeployAppCallbacks, Core.DeployAppOptions, Core.DeployResult, Core.DeploymentPlanBlock],
  ...[Core.ManageDomainArgs, Core.ManageDomainCallbacks, Core.ManageDomainOptions, Core.ManageDomainResult],
  ...[Core.TroubleshootArgs, Core.TroubleshootCallbacks, Core.TroubleshootOptions, Core.TroubleshootReport],
  ...[Core.DenomLookup, Core.DenomMap, Core.FailureEnvelope, Core.FeeEstimate, Core.LeaseStateName],
  ...[Core.Plan, Core.PlanEdit, Core.PlanFees, Core.ProgressEvent, Core.Readiness, Core.ReadinessAction],
  ...[Core.RecoveryChoice, Core.RecoveryOption, Core.RecoveryOptionId, Core.ServiceConfig, Core.SkuCandidate],
  Core.SpecSummary,
];

export interface NamedService extends Core.ServiceConfig {
  name: string;
}

interface TaggedSpec extends Core.AppDeploySpec {
  labels: Record<string, string>;
}

export function describe({ readiness: { sku }, fees: { setDomain } }: Core.Plan): [string | undefined, true | undefined] {
  return [sku?.price.amount, setDomain && "notEstimated" in setDomain ? setDomain.notEstimated : undefined];
}

/** That package's users test their own callbacks with values that have its keys and no others. */
export async function rehearse(deploy: Core.DeployAppCallbacks, close: Core.CloseLeaseCallbacks, doctor: Core.TroubleshootCallbacks) {
  const fee: Core.FeeEstimate = { coins: [{ denom: "umfx", amount: "1" }], gas: 1 };
  const sku: Core.SkuCandidate = { skuUuid: "s", providerUuid: "p", name: "docker-nano", active: true };
  const plan: Core.Plan = {
    summary: { format: "single", serviceCount: 1, portCount: 1, envCount: 0, envKeys: [], images: ["nginx"] },
    readiness: {
      status: "ok",
      reasons: [],
      suggestedActions: [],
      walletBalances: [],
      credits: { availableBalances: [] },
      sku: { name: sku.name, price: { denom: "upwr", amount: "1" } },
    },
    fees: { createLease: fee, setDomain: fee },
    leaseItems: [{ kind: "compute", sku, quantity: 1 }],
  };
  await deploy.onPlan?.(plan);
  await deploy.onFailure?.({ outcome: "failed", reason: "" }, []);
  deploy.onProgress?.({ kind: "polling_for_readiness", leaseUuid: "l", attempt: 1, elapsedMs: 0 });
  deploy.onComplete?.({ leaseUuid: "l", providerUuid: "p", leaseState: "LEASE_STATE_ACTIVE", urls: [], manifestPath: "" });
  await close.onConfirm?.({ text: "Close?" });
  close.onComplete?.({ leaseUuid: "l", finalState: "LEASE_STATE_CLOSED" });
  doctor.onComplete?.({ markdown: "" });
  return (options: Core.CloseLeaseOptions) =>
    Promise.all([closeLease({ leaseUuid: "l" }, close, options), troubleshootDeployment({ leaseUuid: "l" }, doctor, options)]);
}

test("annotated code compiles, and deploys and closes with a clientManager", async (t) => {
  const { network, signer, folder, leases } = await serve(t);
  const address = (await signer.getAccounts())[0]?.address ?? assert.fail();
  const walletProvider: Core.WalletProvider = {
    getAddress: async () => address,
    getSigner: async () => signer,
    signArbitrary: signer.signArbitrary,
  };
  const config = { ...network, restUrl: "https://rest.invalid" };
  const manager = { walletProvider, getConfig: () => config, getAddress: async () => address, disconnect() {} };
  const fetchFn: GuardedFetch = createGuardedFetch({ allowLoopback: true });
  const runtime: Core.AgentCoreRuntime = { clientManager: manager, fetchFn };

  const web: Core.ServiceConfig = { image: SPEC.image, ports: { "8080/tcp": {} }, env: {}, tmpfs: [] };
  web.tmpfs?.push("/var/cache");
  if (web.env) web.env.MODE = "live";
  const spec: Core.AppDeploySpec = { size: SPEC.size };
  spec.services = { web };
  ({ ...spec, labels: {} }) satisfies TaggedSpec;

  const formats: ("single" | "stack")[] = [];
  const callbacks: Core.DeployAppCallbacks = {
    onPlan: async ({ summary }: Core.Plan): Promise<Core.PlanEdit | "confirm"> => (formats.push(summary.format), "confirm"),
    onConfirm: async ({ text }: Core.DeploymentPlanBlock) => (text ? "yes" : "no"),
    onFailure: async (_: Core.FailureEnvelope, [first]: Core.RecoveryOption[]) => first ?? assert.fail(),
  };
  const sandbox = { allowLoopback: true, imageCheck: false, dataDir: folder };
  const options: Core.DeployAppOptions = { ...runtime, walletProvider, ...sandbox };
  const { leaseUuid, leaseState } = await deployApp(spec, callbacks, options);
  assert.deepEqual([formats, leaseState === "LEASE_STATE_INSUFFICIENT_FUNDS"], [["stack"], false]);

  await closeLease({ leaseUuid }, { onConfirm: async () => "yes" }, { ...runtime, ...sandbox });
  runtime.clientManager.disconnect();
  assert.deepEqual(await leases(), { [leaseUuid]: "CLOSED" });
});

test("isBlocked names the range, and agrees with the guard at every edge", async () => {
  assert.deepEqual(["10.1.2.3", "::ffff:7f00:1", "fe80::1%lo"].map((address) => isBlocked(address)?.range), [
    "private",
    "loopback",
    "linkLocal",
  ]);
  assert.ok(BLOCKED_RANGES_IPV4.some(({ range }) => range === "carrierGradeNat"));
  assert.throws(() => isBlocked("example.com"), { code: "INVALID_CONFIG" });

  // The module's verdict is asked for directly, so no connection is made.
  await loadWasm();
  const { addressRefusal } = await import(new URL("generated/purser.js", import.meta.resolve("purser")).href);
  const bytes = Array.from({ length: 256 }, (_, byte) => byte);
  const forms = ["N.0.0.1", "100.N.0.1", "169.N.0.1", "172.N.0.1", "192.N.1.1", "198.N.0.1"];
  const edges = "192.0.0 192.0.2 192.31.196 192.52.193 192.88.99 192.175.48 198.51.100 203.0.113".split(" ");
  const addresses = [
    ...bytes.flatMap((byte) => forms.map((form) => form.replace("N", `${byte}`))),
    ...edges.flatMap((edge) => [0, 1].map((step) => edge.replace(/\d+$/, (last) => `${Number(last) + step}.1`))),
    ...bytes.map((byte) => `${byte.toString(16)}00::1`),
    ..."2001:1ff::1 2001:200::1 2001:db8::1 2002::1 2003::1 2620:4f:8000::1 2620:4f:8001::1 3fff:fff::1 3fff:1000::1".split(" "),
    ..."::ffff:11.0.0.0 ::ffff:10.0.0.1 ::7f00:1 64:ff9b::a00:1 :: ::1 255.255.255.255".split(" "),
  ];
  const disputed = addresses.filter((address) => !isBlocked(address) !== !addressRefusal("a.test", address, false));
  assert.deepEqual(disputed, []);
});

test("the package has a README", async () => {
  assert.match(await readFile("node_modules/purser/README.md", "utf8"), /import \{ down, logs, up \} from "purser"/);
});
