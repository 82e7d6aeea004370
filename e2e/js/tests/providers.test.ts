import assert from "node:assert/strict";
import { test } from "node:test";

import { closeLease, type DeployAppCallbacks, type FredPolicy, type RiskKind, up } from "purser";

import { failure, serve, SPEC } from "./support.js";

test("an app is updated on either version of Fred, whether or not its version is stated", async (t) => {
  const { options } = await serve(t);
  const cases: [provider: number, stated?: FredPolicy][] = [[0], [1], [1, "v0.14"]];
  const policies: string[] = [];
  for (const [provider, fredCompatibility] of cases) {
    const callbacks: DeployAppCallbacks = {
      onResolveSku: async (candidates) => candidates[provider] ?? assert.fail(),
      onPlan: async (plan) => (policies.push(JSON.stringify(plan).includes('"pr240"') ? "v0.14" : "v0.13"), "confirm"),
    };
    const spec = { ...SPEC, size: "docker-medium", name: `app-${policies.length}` };
    await up(spec, callbacks, { ...options, fredCompatibility });
    const updated = await up({ ...spec, env: { A: "1" } }, callbacks, { ...options, fredCompatibility });
    assert.equal(updated.action, "updated");
  }
  assert.deepEqual(policies, ["v0.13", "v0.13", "v0.14", "v0.14", "v0.14", "v0.14"]);
});

test("the saved manifest tells what a lease holds while its provider is silent", async (t) => {
  const { options, folder } = await serve(t);
  const acceptRisks: RiskKind[] = ["other-project", "blank-variable", "public-port", "likely-rejected"];
  const spec = { ...SPEC, name: "blog", size: "docker-small", volumes: ["/srv/posts"] };
  const { leaseUuid } = await up(spec, {}, { ...options, dataDir: folder, acceptRisks });
  const fetchFn: typeof fetch = async (input, init) =>
    String(input).includes("/v1/leases/") ? new Response("", { status: 502 }) : fetch(input, init);
  const closing = closeLease({ leaseUuid }, {}, { ...options, dataDir: folder, journal: "memory", fetchFn });
  await failure(closing, "OPERATION_CANCELLED", /data-loss.*\/srv\/posts/s);
});
