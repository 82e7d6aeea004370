import assert from "node:assert/strict";
import { test } from "node:test";

import { type DeployAppCallbacks, deployApp, down, fundCredit, type Limits, list, plan, up } from "purser";

import { failure, serve, SPEC } from "./support.js";

const APPROVING: DeployAppCallbacks = { onPlan: async () => "confirm", onConfirm: async () => "yes" };

test("no approval passes a limit, and an app can always be ended", async (t) => {
  const { options, leases } = await serve(t);
  const spec = { ...SPEC, name: "blog" };
  const passed: Limits[] = [{ app_cost_per_day: "0.01 PWR" }, { app_cost_per_day: "9 MFX" }, { fees_per_day: [] }];
  for (const limits of passed) {
    for (const operation of [plan, up, deployApp]) {
      const { details, hint } = await failure(operation(spec, APPROVING, { ...options, limits }), "LIMIT_EXCEEDED");
      assert.equal(details.limit, Object.keys(limits)[0]);
      assert.match(String(hint), /the option `limits`/);
    }
  }
  assert.deepEqual(await leases(), {});

  const limits = { app_cost_per_day: "1 PWR", fees_per_day: ["1 MFX", "1 PWR"] };
  const { leaseUuid } = await up(spec, APPROVING, { ...options, limits });
  await down({ app: "blog" }, APPROVING, { ...options, limits: { fees_per_day: [] } });
  assert.deepEqual(await leases(), { [leaseUuid]: "CLOSED" });
});

test("calls that share a journal share a day's limit", async (t) => {
  const { options, folder } = await serve(t);
  const limited = { ...options, dataDir: folder, limits: { credit_per_day: "5 PWR" } };
  const purchases = await Promise.allSettled([1, 2, 3].map(() => fundCredit({ amount: "2PWR" }, {}, limited)));
  assert.deepEqual(purchases.map(({ status }) => status).sort(), ["fulfilled", "fulfilled", "rejected"]);
  await failure(fundCredit({ amount: "2PWR" }, APPROVING, limited), "LIMIT_EXCEEDED", /leaves 1 PWR/);
});

test("a limit that is unclear or misplaced is an error, even for a read", async (t) => {
  const { options, network } = await serve(t);
  const fetchFn = t.mock.fn(fetch);
  class Inherited {
    get credit_per_day() {
      return "5 PWR";
    }
  }
  const cases: [options: object, message: RegExp][] = [
    ...[null, "5 PWR", [], new Map([["credit_per_day", "5 PWR"]]), new Inherited()].map((limits): [object, RegExp] => [
      { limits },
      /`limits` must be a plain object/,
    ]),
    ...[undefined, null, 5, () => "5 PWR", [undefined]].map((amount): [object, RegExp] => [
      { limits: { credit_per_day: amount } },
      /`credit_per_day`: it is not an amount/,
    ]),
    [{ limits: { credit_per_day: "lots" } }, /the limit `credit_per_day`/],
    [{ limits: { credit_per_day: ["1 PWR", "2 PWR"] } }, /names PWR twice/],
    [{ limits: { creditPerDay: "5 PWR" } }, /`creditPerDay` is not a limit/],
    [{ credit_per_day: "5 PWR" }, /outside the option `limits`/],
    [{ limit: {} }, /outside the option `limits`/],
    [{ network: { ...network, limits: {} } }, /outside the option `limits`/],
  ];
  for (const [more, message] of cases) {
    await failure(list({}, {}, { ...options, fetchFn, ...more }), "INVALID_CONFIG", message);
  }
  await failure(list({}, { limits: {} } as never, { ...options, fetchFn }), "INVALID_CONFIG", /outside the option/);
  await failure(list({ limits: {} } as never, {}, { ...options, fetchFn }), "INVALID_CONFIG", /no argument `limits`/);
  assert.equal(fetchFn.mock.callCount(), 0);
});
