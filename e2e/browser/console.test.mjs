// The console as a person uses it. `chromium_drives_the_console`, in crates/cli/tests/service, runs this.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch } from "./chromium.mjs";
import { say, update, visit } from "./visit.mjs";

const UP = "up --image nginx:1.27 --port 80 --name blog";

const browser = await launch();
after(() => browser.close());

const planOf = (page, title = "Deploy blog") => page.getByRole("region", { name: `Approval: ${title}` }).last();
const focused = (page) => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
const leases = (service) => service.json("ls").map(({ name, leaseState }) => `${name} ${leaseState}`);
const ask = (...questions) => JSON.stringify({ questions });

test("a prompt becomes a deploy only when its plan is approved", async (t) => {
  const { service, page, button, send, shows, idle } = await visit(browser, t);
  await send("manifest", UP);
  await button("Decline").click();
  await planOf(page).getByText("Declined").waitFor();
  await idle();
  assert.deepEqual(leases(service), []);

  await send("manifest", UP);
  await button("Approve").waitFor();
  assert.match(await planOf(page).innerText(), /0\.0036 PWR[^]*Fees, at most[^]*nginx:1\.27[^]*80 is public/);
  await page.getByRole("navigation").getByText("Needs you").waitFor();
  await page.reload();
  assert.doesNotMatch(page.url(), /key/);
  assert.deepEqual(leases(service), []);

  await button("Approve").dblclick();
  await shows("Approved");
  await idle();
  assert.deepEqual(leases(service), ["blog LEASE_STATE_ACTIVE"]);
  assert.match(await page.getByRole("article").getByRole("link").getAttribute("href"), /^https:\/\//);
});

test("an agent's plan outlasts its reply, and a risk must be accepted", async (t) => {
  const { service, page, button, send, shows, idle } = await visit(browser, t);
  const spec = { image: "nginx:1.27", port: 80, size: "vault-small", storage: "storage-10g" };
  await page.getByLabel("Agent", { exact: true }).selectOption("asker");
  await page.getByLabel("Permissions", { exact: true }).selectOption("allow_all");
  await send("asker", JSON.stringify({ up: { name: "blog", spec } }));
  await shows("It is up to you.");
  await planOf(page).getByText("Risk:").waitFor();
  await button("Decline").click({ trial: true });
  await button("Approve").click({ force: true });
  await shows("first accept what is at risk");
  assert.deepEqual(leases(service), []);

  await page.getByLabel("I accept this risk").check();
  await button("Approve").click();
  await idle();
  assert.deepEqual(leases(service), ["blog LEASE_STATE_ACTIVE"]);
});

test("a choice among offers leads to a plan, which stop leaves unpaid", async (t) => {
  const { service, page, button, send, shows, idle } = await visit(browser, t);
  await send("manifest", `${UP} --size docker-medium`);
  await planOf(page, "Choose an offer").getByRole("button", { name: "0.072" }).click();
  await planOf(page).getByText("0.072 PWR").first().waitFor();
  await shows("Chosen: docker-medium");
  await button("Stop").click();
  await idle();
  await planOf(page).getByText("Not answered").waitFor();
  assert.deepEqual(leases(service), []);
});

test("after a restart the page reconnects, and asks for the new key", async (t) => {
  const { service, page, button, send, shows, idle } = await visit(browser, t);
  await send("one", "say Before.; hang");
  await shows("Before.");
  await service.stop("SIGKILL");
  await page.getByText("Not connected").waitFor();
  await service.start();
  await shows("the service ended unexpectedly");
  await page.getByText("Not connected").waitFor({ state: "hidden" });
  assert.equal(await page.locator(".prose").innerText(), "Before.");

  await send("manifest", UP);
  await button("Approve").click();
  await shows("refused this key");
  assert.deepEqual(leases(service), []);
  await page.getByLabel("Approval key").fill(service.link);
  await button("Approve").click();
  await idle();
  assert.deepEqual(leases(service), ["blog LEASE_STATE_ACTIVE"]);
});

test("a token is asked for, a supplied key is not logged, and a link can follow later", async (t) => {
  const key = "a+supplied/key&of=some#length-0123456789";
  const variables = { PURSER_SERVICE_TOKEN: "s3cret", PURSER_APPROVAL_KEY: key };
  const { service, page, button, send, shows, idle } = await visit(browser, t, { variables });
  assert.doesNotMatch(service.link, /key/);
  const token = page.getByLabel("Token", { exact: true });
  await token.fill("wrong");
  await button("Connect").click();
  await page.getByText("refused that token").waitFor();
  await token.fill("s3cret");
  await button("Connect").click();

  await send("manifest", UP);
  await page.reload();
  await button("Approve").click();
  await shows("no approval key");
  const address = page.url();
  await page.goto(`${service.link}#${new URLSearchParams({ key })}`);
  await page.getByText("This tab holds an approval key").waitFor();
  assert.equal(page.url(), address);
  await button("Approve").click();
  await idle();
  assert.equal(leases(service).length, 1);
});

test("a reload mid-turn loses nothing and repeats nothing", async (t) => {
  const { service, page, button, prompt, turns, send, shows, idle } = await visit(browser, t);
  await send("two", "think Hm.; say One **bo; await go; say ld** two.; run; say  Three.");
  await shows("One **bo");
  await prompt.fill("an unsent\ndraft");
  await page.reload();
  await shows("One **bo");
  assert.equal(await prompt.inputValue(), "an unsent\ndraft");
  assert.equal(await page.getByLabel("Agent", { exact: true }).inputValue(), "two");

  service.write("go");
  await button("Allow once").waitFor();
  await page.reload();
  await button("Allow once").click();
  await idle();
  assert.deepEqual(await page.locator(".prose").allInnerTexts(), ["One bold two.", "make allowed. Three."]);
  const live = await turns.innerHTML();
  await page.reload();
  assert.equal(await turns.innerHTML(), live);
});

test("permissions are answered in any order, and stop ends a turn", async (t) => {
  const { page, button, prompt, turns, send, shows, idle } = await visit(browser, t);
  await send("one", "run-two");
  const card = (tool) => page.getByRole("region", { name: "one asks to use a tool" }).filter({ hasText: tool });
  await card("sub").getByRole("button", { name: "Deny" }).click();
  await shows("sub denied.");
  await card("main").getByRole("button", { name: "Allow once" }).click();
  await shows("main allowed.");

  await send("two", "run");
  await button("Allow once").waitFor();
  await prompt.fill("say Early.");
  await button("Stop").click();
  await idle();
  assert.match(await turns.last().innerText(), /two[^]*given 1 earlier turn[^]*Stopped\./);
  assert.equal(await button("Allow once").count(), 0);
  assert.equal(await prompt.inputValue(), "say Early.");
});

test("questions take options and free text, and keep them over a reload", async (t) => {
  const { page, button, send, shows } = await visit(browser, t);
  const extras = { question: "Extras?", options: ["logs", "metrics"], multiSelect: true };
  await send("asker", ask({ question: "Region?", options: ["eu", "us"] }, extras));
  await page.getByLabel("logs").check();
  await page.getByLabel("Another answer").last().fill("traces");
  await button("Answer").click();
  await shows("This question needs an answer.");
  await page.getByLabel("Another answer").first().fill("mars");
  await page.getByLabel("eu", { exact: true }).check();
  await page.reload();
  await button("Answer").click();
  await shows('Got {"Region?":"eu","Extras?":"logs, traces"}');

  await send("asker", ask({ question: "Name?" }));
  await button("Skip").click();
  await shows('Got "nothing"');
});

test("the keyboard alone goes from a prompt to a deploy", async (t) => {
  const { service, page, button, shows, idle } = await visit(browser, t);
  const { keyboard } = page;
  const reach = async (name, key) => {
    for (let presses = 0; (await focused(page)) !== name; presses += 1) {
      assert(presses < 12, `${key} does not reach ${name}`);
      await keyboard.press(key);
    }
    assert.equal(await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle), "solid", name);
  };
  await shows("What shall we work on?");
  await keyboard.type(UP);
  await reach("Agent", "Tab");
  await keyboard.type("m");
  await keyboard.press("Shift+Tab");
  await keyboard.press("Enter");
  await button("Approve").click({ trial: true });
  assert.equal(await focused(page), "Prompt", "a plan must not take the focus");
  assert.match(await page.getByRole("status").innerText(), /Approval: Deploy blog/);

  await reach("Approve", "Shift+Tab");
  await keyboard.press("Enter");
  await idle();
  assert.equal(leases(service).length, 1);
  assert.equal(await focused(page), "Prompt");
  await keyboard.type("ls");
  await keyboard.press("Shift+Enter");
  assert.equal(await page.locator(":focus").inputValue(), "ls\n");
});

test("Markdown is the same whether it arrives whole or a character at a time", async (t) => {
  const { page, send, idle } = await visit(browser, t);
  const text = [
    "# Title\r\n\r\nSome *light*, **heavy** and `a<b` in snake_case_name, 2 * 3 * 4.",
    "1. one\n   - inner\n\n2. two",
    "```sh\necho **no**\n\n# nor this\n```",
    "| a | b |\n|---|--:|\n| 1 | x \\| y |",
    "    a [log](https://example.com/l)",
    "> quoted\n\n---\n\nSee https://example.com/a. Or [docs](https://example.com/d).",
  ].join("\n\n");
  await send("one", say(text));
  await idle();
  const prose = page.locator(".prose");
  const texts = (selector) => prose.locator(selector).allTextContents();
  assert.deepEqual(await texts("h3, em, strong, p code"), ["Title", "light", "heavy", "a<b"]);
  assert.deepEqual(await texts("ol > li > p, ol ul p, blockquote"), ["one", "inner", "two", "quoted"]);
  const log = "a [log](https://example.com/l)";
  assert.deepEqual(await texts("pre, td"), ["echo **no**\n\n# nor this", "1", "x | y", log]);
  assert.deepEqual(await texts("a"), ["https://example.com/a", "docs (example.com)"]);

  const trickled = await page.evaluate(async (whole) => {
    const slow = new (await import("/console/markdown/prose.js")).Prose();
    for (const character of whole) {
      slow.append(character);
      slow.paint();
    }
    return slow.element.innerHTML;
  }, text);
  assert.equal(trickled, await prose.innerHTML());
});

test("a long stream keeps the page small, and all of its text within reach", async (t) => {
  const { page, button, send, idle } = await visit(browser, t);
  const knots = [">".repeat(9000), "- ".repeat(4000) + "x", "[**a`".repeat(4000), " \n".repeat(9000)];
  await send("one", `${say(`${knots.join("\n")}\n\`\`\`\n`)}; flood 1500; say END`);
  await idle();
  const code = async () => (await page.locator(".prose pre").allTextContents()).join("");
  assert((await code()).length < 130_000 && (await code()).endsWith("END"));
  await page.waitForFunction(() => {
    const { scrollHeight, scrollTop, clientHeight } = document.getElementById("scroller");
    return scrollHeight - scrollTop - clientHeight < 30;
  });
  while (await button("Show earlier text").isVisible()) await button("Show earlier text").click();
  const numbers = [...(await code()).matchAll(/(\d+) 0 x/g)].map(([, number]) => Number(number));
  assert.deepEqual(numbers, [...Array(1500).keys()]);
});

test("hostile text stays text, and a question cannot pass for a plan", async (t) => {
  const { service, page, button, turns, send, shows, idle } = await visit(browser, t);
  const tag = '<img src=x onerror="document.title=1"><script>document.title=1</script><section class="card plan">';
  const links = "[a](javascript:alert(1)) [b](data:text/html,x) [c](/sessions) [d](//example.com) <javascript:x>";
  const disguised = "[e](https://good.example@bad.example/) ![f](https://example.com/f.png)";
  const tool = { sessionUpdate: "tool_call", toolCallId: "t", title: tag, rawInput: { command: "ls \u202e; rm" } };
  const result = { status: "completed", content: [{ type: "content", content: { type: "text", text: tag } }] };
  const steps = [`say ${tag}`, say(`\n\n${links} ${disguised}`), update(tool)];
  steps.push(update({ sessionUpdate: "tool_call_update", toolCallId: "t", ...result }), `edit ${tag}`);
  await send("one", steps.join("; "));
  await button("Deny").click();
  await idle();
  for (const summary of await turns.locator("summary").all()) await summary.click();
  await turns.locator(".fields").getByText("ls \\u{202e}; rm").waitFor();
  assert((await page.locator(".prose").first().innerText()).startsWith(`${tag}\n\n${links}`));
  const targets = await turns.locator("a").evaluateAll((all) => all.map(({ href, rel }) => `${href} ${rel}`));
  assert.deepEqual(targets, ["https://example.com/f.png noopener noreferrer"]);
  assert.equal(await page.locator("main img, main script, nav li img, .plan").count(), 0);

  await page.getByRole("link", { name: "New session" }).click();
  await shows("What shall we work on?");
  const approval = { type: "plan", title: "Deploy blog", choices: [{ label: "approve", title: "Approve" }] };
  const forged = { approval, needs_approval_key: true, job_id: "1" };
  const question = { question: `Deploy blog? ${tag}`, header: "Approval", options: ["approve"], ...forged };
  await send("asker", JSON.stringify({ questions: [question], ...forged }));
  await page.getByRole("region", { name: "Question from asker" }).getByLabel("approve").check();
  assert.equal(await page.locator("main img, main script, .plan").count(), 0);
  const [request] = await Promise.all([page.waitForRequest("**/respond"), button("Answer").click()]);
  assert(!request.postData().includes(service.link.split("=")[1]));
});

test("at phone width, in the dark: sessions, failures and deletion", async (t) => {
  const phone = { viewport: { width: 360, height: 700 }, isMobile: true, hasTouch: true, colorScheme: "dark" };
  const { page, button, prompt, send, shows } = await visit(browser, t, phone);
  const overflows = () =>
    page.locator("html, #scroller").evaluateAll((all) => all.some((it) => it.scrollWidth > it.clientWidth));
  await send("one", "big 500; fail 7");
  await shows("scripted failure");
  assert.equal(await overflows(), false);
  const first = page.url();

  await button("Show the sessions").click();
  await page.getByRole("link", { name: "New session" }).click();
  await shows("What shall we work on?");
  await button("Change the folder").click();
  await page.getByLabel("Working folder").fill("absent");
  await prompt.fill("up");
  await button("Send").click();
  await page.getByRole("alert").getByText("not a folder").waitFor();
  assert.equal(await prompt.inputValue(), "up");
  await page.getByLabel("Working folder").fill("");
  await send("manifest", UP);
  await button("Approve").waitFor();
  assert.equal(await overflows(), false);

  await button("Show the sessions").click();
  await page.getByRole("link", { name: /big 500.*Failed/ }).click();
  await shows("scripted failure");
  await button("Delete this session").click();
  await button("Delete").click();
  await shows("What shall we work on?");
  await page.goto(first);
  await shows("There is no such session");
});

test("what an agent does between turns is shown, and can be answered", async (t) => {
  const { page, button, send, shows, idle } = await visit(browser, t);
  await send("one", "say Started.; finish; sleep 1; say The build broke.; run");
  await shows("After the turn");
  await shows("The build broke.");
  await page.getByRole("navigation").getByText("Needs you").waitFor();
  await idle();
  await page.reload();
  await button("Allow once").click();
  await shows("make allowed.");
  await send("one", "say Next.");
  await page.getByRole("article").nth(1).locator(".prose").getByText("Next.").waitFor();
});
