// A plan that `purser mcp` has left waiting. `chromium_answers_a_waiting_plan`, in crates/cli/tests/service, runs this.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { after, test } from "node:test";

import { launch } from "./chromium.mjs";
import { visit } from "./visit.mjs";

const browser = await launch();
after(() => browser.close());

/** Gives a function that calls a tool, as a client with no forms. */
async function connect(t, service, name, ...options) {
  const server = service.spawn("mcp", ...options);
  t.after(() => server.kill());
  const lines = createInterface({ input: server.stdout });
  const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const ask = async (method, params) => (send({ id: 1, method, params }), JSON.parse(await once(lines, "line")).result);
  await ask("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name, version: "1" } });
  send({ method: "notifications/initialized" });
  return async (tool, input) => JSON.parse((await ask("tools/call", { name: tool, arguments: input })).content[0].text);
}

test("waiting plans come first in the list, and are declined or approved on the ordinary card", async (t) => {
  const { service, page, button } = await visit(browser, t, { viewport: { width: 320, height: 640 } });
  const call = await connect(t, service, "<b>editor</b>");
  const needsYou = page.getByRole("region", { name: "Needs you" });
  await page.goto(new URL("#apps", page.url()).href);
  const purchase = await call("fund_credit", { amount: "1PWR" });
  const deploy = await call("up", { name: "blog", image: "nginx:1.27", port: 80 });

  await needsYou.getByText("A model proposes: Deploy blog").waitFor();
  assert.match(await needsYou.innerText(), /It comes from <b>editor<\/b>/);
  assert(await page.locator(".apps-scroller").evaluate((it) => it.scrollWidth <= it.clientWidth));
  await button("Show the plan: Buy hosting credit").click();
  await button("Decline").click();
  await button("Done").click();
  assert.equal((await call("wait_for_job", { job_id: purchase.job_id })).status, "declined");

  await button("Show the plan: Deploy blog").click();
  await page.getByRole("region", { name: "Approval: Deploy blog" }).getByText("nginx:1.27").first().waitFor();
  assert.deepEqual(service.json("history"), []);
  await button("Approve").click();
  await button("Done").click();
  const { result } = await call("wait_for_job", { job_id: deploy.job_id });
  assert.deepEqual(service.json("ls").map(({ leaseUuid }) => leaseUuid), [result.leaseUuid]);
  await page.getByText("A model proposes").first().waitFor({ state: "detached" });

  service.json("account", "new", "ci", "--credit", "1PWR", "--fees", "1PWR", "--yes");
  const callAsAccount = await connect(t, service, "editor", "--account", "ci");
  const { job_id } = await callAsAccount("up", { name: "shop", image: "nginx:1.27", port: 80 });
  await needsYou.getByText(`It is for the account ci, so answer it with purser approve ${job_id}.`).waitFor();
  assert.equal(await button("Show the plan: Deploy shop").count(), 0);
});
