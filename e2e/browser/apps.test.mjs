// The screens of apps. `chromium_looks_after_apps`, in crates/cli/tests/service, runs this.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch } from "./chromium.mjs";
import { visit } from "./visit.mjs";

const browser = await launch();
after(() => browser.close());

const link = (page, name) => page.getByRole("link", { name, exact: true });
const region = (page, name) => page.getByRole("region", { name, exact: true });
const leases = (service) => service.json("ls").map(({ name }) => name);

/** Approves the plan in the dialog, with whatever it puts at risk, and leaves by the dialog's last button. */
async function approve({ page, button }, leave = "Done") {
  await button("Approve").waitFor();
  for (const consent of await page.getByRole("dialog").getByRole("checkbox").all()) await consent.check();
  await button("Approve").click();
  await button(leave).click();
}

test("a template becomes an app, whose logs are read, and which is rolled back and taken down", async (t) => {
  const tab = await visit(browser, t);
  const { service, page, button } = tab;
  const received = [];
  page.on("response", (response) => response.url().includes("/views/") && received.push(response.text().catch(String)));
  const token = () => JSON.stringify(service.json("secret", "show", "vault", "ADMIN_TOKEN")).match(/[0-9a-f]{64}/)[0];

  await link(page, "Apps").click();
  await page.getByText("play money · containers are simulated").waitFor();
  await link(page, "Choose an app").click();
  await page.getByRole("button", { name: "Vaultwarden" }).click();
  await page.getByLabel("Name", { exact: true }).fill("vault");
  await button("Show the plan").click();
  await region(page, "Approval: Deploy vault").getByText("vaultwarden/server").first().waitFor();
  assert.deepEqual(leases(service), []);
  await approve(tab, "Show the app");

  await region(page, "Diagnosis").getByText("The app is running.").waitFor();
  assert.match(await region(page, "Log").innerText(), /vaultwarden/);
  assert.equal(await button("Roll back").count(), 0);
  const first = token();
  await button("Regenerate ADMIN_TOKEN").click();
  await approve(tab);
  const second = token();
  assert.notEqual(second, first);

  await region(page, "Releases").getByText("secret ADMIN_TOKEN").waitFor();
  await button("Roll back").click();
  await approve(tab);
  assert.equal(token(), first);

  await button("Take down").click();
  await approve(tab);
  assert.deepEqual(leases(service), []);
  await page.getByText("Cost in all").waitFor();
  await page.goBack();
  await link(page, "Apps").first().click();
  await page.getByText("1 ended in the last week").waitFor();
  const views = (await Promise.all(received)).join();
  assert(views.includes("ADMIN_TOKEN") && !views.includes(first) && !views.includes(second));
});

test("at 320 px and by keyboard, an image is planned, left waiting, and found under what needs a person", async (t) => {
  const { service, page, button } = await visit(browser, t, { viewport: { width: 320, height: 640 } });
  const fits = () => page.locator(".apps-scroller").evaluate((it) => it.scrollWidth <= it.clientWidth);
  service.json("up", "--image", "nginx:1.27", "--port", "80", "--name", "nginx", "--yes");
  service.json("domain", "set", "nginx", "www.example.com", "--yes");
  await page.goto(new URL("#apps=new", page.url()).href);
  await button("Choose an image").press("Enter");
  await page.keyboard.type("nginx:it's");
  await page.keyboard.press("Tab");
  await page.keyboard.type("80");
  assert.equal(await page.getByLabel("Name", { exact: true }).inputValue(), "nginx-2");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").getByText("a tag is 1 to 128 letters").last().waitFor();
  await page.keyboard.press("Escape");
  assert(await fits());

  await button("Choose an image").press("Enter");
  await page.getByLabel("Image", { exact: true }).fill("redis:8");
  await page.getByLabel("Port", { exact: true }).fill("8080");
  await page.keyboard.press("Enter");
  await button("Approve").waitFor();
  await page.keyboard.press("Escape");
  await link(page, "Apps").press("Enter");
  await region(page, "Needs you").getByText("--image redis:8").waitFor();
  await page.getByRole("row", { name: /nginx.*Running.*2\.592 PWR/ }).waitFor();
  assert(await fits());
  assert.deepEqual(leases(service), ["nginx"]);

  await link(page, "nginx").press("Enter");
  await region(page, "Domains").getByText("CNAME", { exact: true }).waitFor();
  assert(await fits());
});

test("mainnet says real money, an account is named, and a stranger's text stays text", async (t) => {
  const { service, page } = await visit(browser, t);
  service.json("up", "--image", "nginx:1.27", "--port", "80", "--name", "blog", "--yes");
  const markup = "<img src=x onerror=alert(1)>";
  await page.route("**/views/apps", async (route) => {
    const view = await (await route.fetch()).json();
    view.network = { kind: "mainnet", chainId: "manifest-ledger-mainnet", containers: null };
    view.accountName = "staging";
    Object.assign(view.apps?.[0] ?? {}, { phase: "unknown", unknownBecause: markup, urls: ["javascript:alert(1)"] });
    await route.fulfill({ json: view });
  });
  await link(page, "Apps").click();
  await page.getByText("Mainnet · real money").waitFor();
  await page.getByText(/^Account staging manifest1/).waitFor();
  await region(page, "Credit").getByText("purser account fund staging").waitFor();
  await region(page, "Needs you").getByText(markup).waitFor();
  assert.equal(await page.getByRole("row").getByRole("link").count(), 1);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

test("the list does not wait for the chat's files, and says so if they never come", async (t) => {
  const { page } = await visit(browser, t);
  await page.route("**/chat.js", (route) => route.abort());
  await page.goto(new URL("#apps", page.url()).href);
  await page.reload();
  await page.getByText("No apps yet").waitFor();
  await page.getByText("A part of the console could not be loaded").waitFor();
});
