// The chat's queue, files, models, diffs and cards, and what a slip of the hand or a lost reply must not do.
// `chromium_drives_the_chat`, in crates/cli/tests/service, runs this.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch } from "./chromium.mjs";
import { update, visit } from "./visit.mjs";

const UP = "up --image nginx:1.27 --port 80 --name blog";
const PHONE = { viewport: { width: 320, height: 568 } };
const RICH = { config: process.env.RICH_STAND_IN_CONFIG };
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

const browser = await launch();
after(() => browser.close());

const field = (page, name) => page.getByLabel(name, { exact: true });
const complaint = (page, text) => page.getByRole("alert").getByText(text).waitFor();
const planOf = (page) => page.getByRole("region", { name: "Approval:" }).last();
const sessionOf = (page) => new URL(page.url()).hash.split("=")[1];
const titles = async (service) =>
  (await service.call("GET", "/sessions")).sessions.map(({ title, turns }) => `${title} (${turns})`);
const order = (session_id, prompt, more) => ({ session_id, agent: "one", prompt, ...more });
const file = (name, mimeType, content) => ({ name, mimeType, buffer: Buffer.from(content) });
const overflows = (page) =>
  page.locator("html, #scroller").evaluateAll((all) => all.some((it) => it.scrollWidth > it.clientWidth));

/** The service gets the next such request, and the page gets no reply. */
async function loseReply(page, route) {
  const lose = async (request) => {
    await request.fetch();
    await request.abort();
  };
  await page.route(route, lose, { times: 1 });
}

test("prompts wait in a queue that outlasts a reload, and one can be taken back", async (t) => {
  const { service, page, button, prompt, turns, send, shows, idle } = await visit(browser, t, PHONE);
  const queue = page.getByRole("region", { name: "Queue" });
  await send("one", "await go");
  for (const text of ["say Second.", "say Unwanted.", "say Third."]) {
    await prompt.fill(text);
    await button("Queue").click();
    await queue.getByText(text).waitFor();
  }
  await page.reload();
  await button("Withdraw: say Unwanted.").dblclick();
  await queue.getByText("2 queued").waitFor();
  assert.equal(await prompt.inputValue(), "say Unwanted.");
  assert.equal(await overflows(page), false);
  service.write("go");
  await turns.nth(2).waitFor();
  await shows("Third.");
  await idle();
  await queue.waitFor({ state: "hidden" });
  assert.deepEqual(await page.locator(".prose").allInnerTexts(), ["Second.", "Third."]);
});

test("files are chosen, pasted or dropped, and reach an agent that can read them", async (t) => {
  const config = `${RICH.config}[service]\nmax_attachment_bytes = 2048\n`;
  const { page, button, prompt, turns, send, idle } = await visit(browser, t, { config });
  // Listening takes effect a moment later, so it begins long before the first click.
  page.on("filechooser", () => {});
  const attach = async (...files) => {
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button("Attach files").click()]);
    await chooser.setFiles(files);
  };
  const handOver = (type, name) =>
    prompt.evaluate(
      (target, [type, name]) => {
        const data = new DataTransfer();
        data.items.add(new File([`Text of ${name}`], name));
        const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
        target.dispatchEvent(type === "paste" ? new ClipboardEvent(type, options) : new DragEvent(type, options));
      },
      [type, name],
    );
  await field(page, "Agent").selectOption("asker");
  await attach(
    file("app.bin", "application/octet-stream", [0, 255]),
    file("dot.png", "image/png", Buffer.from(PNG, "base64")),
  );
  await complaint(page, "asker cannot read files of this type. Remove app.bin");
  await button("Remove app.bin").click();
  await attach(file("empty.txt", "text/plain", ""), file("long.txt", "text/plain", "x".repeat(2000)));
  await complaint(page, /empty.txt is empty. long.txt does not fit: .* 2 KiB together/);
  await handOver("paste", "pasted.ts");
  await handOver("drop", "dropped.md");
  await button("Remove dropped.md").waitFor();
  await send("rich", "blocks");
  await idle();
  const given = await page.locator(".prose").innerText();
  for (const content of [PNG, "Text of pasted.ts", "Text of dropped.md"]) assert(given.includes(content), given);
  const names = await turns.getByRole("list", { name: "Attached files" }).locator(".name").allInnerTexts();
  assert.deepEqual(names, ["dot.png", "pasted.ts", "dropped.md"]);
  assert.equal(await button("Remove dot.png").count(), 0);

  await handOver("paste", "later.txt");
  await button("Remove later.txt").waitFor();
  await page.reload();
  await complaint(page, "The reload dropped 1 attached file");
});

test("a model is picked from the agent's list or typed, and stays with that agent", async (t) => {
  const { page, turns, prompt, send, idle } = await visit(browser, t, RICH);
  const model = field(page, "Model");
  const byline = async () => (await idle(), turns.last().locator(".byline").innerText());
  await field(page, "Agent").selectOption("rich");
  await model.selectOption({ label: "Small" });
  await send("rich", "say One.");
  assert.match(await byline(), /small/);
  await page.reload();
  await send("rich", "say Two.");
  assert.match(await byline(), /small/);
  await send("one", "say Three.");
  assert.doesNotMatch(await byline(), /small/);

  await model.selectOption({ label: "Another model…" });
  await field(page, "Model's name").fill("unlisted-1");
  await send("one", "say Four.");
  assert.match(await byline(), /unlisted-1/);
  await field(page, "Agent").selectOption("manifest");
  assert.deepEqual(
    [await model.isVisible(), await prompt.getAttribute("placeholder")],
    [false, "A command, such as up or help"],
  );
});

test("the keyboard alone picks a model, attaches a file, queues, withdraws and stops", async (t) => {
  const { page, button, prompt, turns, shows } = await visit(browser, t, RICH);
  const { keyboard } = page;
  const reach = async (target, key) => {
    await target.waitFor();
    for (let presses = 0; !(await target.evaluate((it) => it === document.activeElement)); presses += 1) {
      assert(presses < 10, `${key} does not reach ${target}`);
      await keyboard.press(key);
    }
  };
  // Listening takes effect a moment later, which a key press can beat.
  const choosing = page.waitForEvent("filechooser");
  await shows("What shall we work on?");
  await reach(field(page, "Agent"), "Tab");
  await keyboard.type("r");
  await page.getByRole("option", { name: "Small" }).waitFor({ state: "attached" });
  await reach(field(page, "Model"), "Tab");
  await keyboard.type("s");
  await reach(button("Attach files"), "Tab");
  await keyboard.press("Enter");
  const chooser = await choosing;
  await chooser.setFiles([file("kept.txt", "text/plain", "a"), file("spare.txt", "text/plain", "b")]);
  await reach(button("Remove spare.txt"), "Shift+Tab");
  await keyboard.press("Enter");
  await reach(prompt, "Shift+Tab");
  await keyboard.type("say Begun.; hang\n");
  await turns.locator(".prose").waitFor();
  assert.match(await turns.innerText(), /kept\.txt\s+1 byte\s+rich\s*small/);

  await keyboard.type("say Later.\n");
  await reach(button("Withdraw: say Later."), "Shift+Tab");
  await keyboard.press("Enter");
  await page.getByRole("region", { name: "Queue" }).waitFor({ state: "hidden" });
  assert.equal(await page.locator(":focus").inputValue(), "say Later.");
  await reach(button("Stop"), "Tab");
  await keyboard.press("Enter");
  await shows("Stopped.");
  assert.equal(await page.locator(":focus").getAttribute("id"), "prompt");
});

test("diffs have numbered lines, stay text, and come a page at a time", async (t) => {
  const { page, button, send, idle } = await visit(browser, t, PHONE);
  const lines = (amount) => [...Array(amount).keys()].map((number) => `line ${number + 1}\r\n`).join("");
  const hostile = `<img src=x> \u202e${"w".repeat(300)}`;
  const content = [
    {
      path: "src/a.txt",
      oldText: lines(30),
      newText: lines(30).replace("line 2\r", "line two\r").replace("line 29\r\n", ""),
    },
    { path: "b.html", oldText: null, newText: `++ b/x\n${hostile}\n${lines(100)}` },
    { path: "ends.txt", oldText: "same\r\n", newText: "same\n" },
  ].map((diff) => ({ type: "diff", ...diff }));
  await send(
    "one",
    update({ sessionUpdate: "tool_call", toolCallId: "t", kind: "edit", status: "completed", content }),
  );
  await idle();
  const diff = (name) => page.getByRole("group", { name: `Changes to ${name}` });
  const rows = (name, selector) =>
    diff(name)
      .locator(selector)
      .evaluateAll((all) => all.map((row) => [...row.children].map((cell) => cell.textContent).join("|")));
  assert.deepEqual(await rows("src/a.txt", ".diff-line:not(.kept)"), [
    "2|−|line 2",
    "2|+|line two",
    "|⋯|",
    "29|−|line 29",
  ]);
  assert.deepEqual(await diff("src/a.txt").locator("mark").allInnerTexts(), ["2", "two"]);
  assert.deepEqual(await rows("ends.txt", ".diff-line"), ["1|−|same\\u{d}", "1|+|same"]);
  const added = await diff("b.html").getByRole("insertion").allTextContents();
  assert.deepEqual([added.length, added[0], added[1]], [80, "++ b/x", hostile.replace("\u202e", "\\u{202e}")]);
  await button("Show more (22 lines left)").click();
  assert.equal(await diff("b.html").getByRole("insertion").count(), 102);
  assert.deepEqual([await page.locator("main img").count(), await overflows(page)], [0, false]);

  // What the page finds by comparing must lead from the one text to the other.
  const wrong = await page.evaluate(async () => {
    const { compare } = await import("/console/diffs/lines.js");
    const texts = [...Array(121).keys()].map((number) => [...(number + 1).toString(3).slice(1)].map((it) => `${it}\n`));
    const side = (diff, without) => diff.filter(({ kind }) => kind !== without && kind !== "gap");
    const fits = (text, diff) => diff.every(({ text: line, number }) => text[number - 1] === `${line}\n`);
    return texts.flatMap((before) =>
      texts.filter((after) => {
        const diff = compare(before.join(""), after.join(""), true);
        const [removed, added] = ["removed", "added"].map((kind) => diff.filter((line) => line.kind === kind));
        const kept = (text, gone) =>
          text.filter((_, place) => !gone.some(({ number }) => number === place + 1)).join("");
        return (
          kept(before, removed) !== kept(after, added) || !fits(before, removed) || !fits(after, side(diff, "removed"))
        );
      }),
    );
  });
  assert.deepEqual(wrong, []);
});

test("the header and a permission name the folder that the turn runs in", async (t) => {
  const { service, page, send, idle } = await visit(browser, t);
  service.write("shop/file");
  await send("one", "say Here.");
  await idle();
  await service.call("POST", "/execute", order(sessionOf(page), "run", { cwd: "shop" }));
  const card = page.getByRole("region", { name: "one asks to use a tool" });
  await card.waitFor();
  assert.match(await page.locator("#folder-shown").innerText(), /blog\/shop$/);
  assert.match(await card.innerText(), /Working folder: \S*blog\/shop/);
});

test("a deleted session takes no prompt, even before the page has heard", async (t) => {
  const { service, page, prompt, send, shows, idle } = await visit(browser, t);
  await send("one", "say Hello.");
  await idle();
  const path = `/sessions/${sessionOf(page)}`;
  await page.route("**/execute", async (request) => {
    await service.call("DELETE", path);
    await request.continue();
  });
  await prompt.fill("run");
  const [response] = await Promise.all([page.waitForResponse("**/execute"), prompt.press("Enter")]);
  assert.equal(response.status(), 404);
  await shows("There is no such session");
  assert.equal(await prompt.isEditable(), false);
  await prompt.press("Enter");
  await page.getByRole("link", { name: "Begin a new one" }).click();
  await shows("What shall we work on?");
  assert.deepEqual([await prompt.inputValue(), await titles(service)], ["run", []]);
});

test("leave to use all tools lasts one turn, and no leave passes to another agent", async (t) => {
  const { page, send, shows, idle } = await visit(browser, t);
  const mode = field(page, "Permissions");
  await field(page, "Agent").selectOption("one");
  await mode.selectOption("allow_all");
  await send("one", "run");
  await shows("make allowed.");
  await idle();
  assert.equal(await mode.inputValue(), "ask");
  for (const [looser, other] of Object.entries({ allow_all: "two", accept_edits: "one" })) {
    await mode.selectOption(looser);
    await field(page, "Agent").selectOption(other);
    assert.equal(await mode.inputValue(), "ask");
  }
});

test("going back under the question about deleting takes the question away", async (t) => {
  const { service, page, button, send, shows, idle } = await visit(browser, t);
  await send("one", "say Precious.");
  await page.getByRole("link", { name: "New session" }).click();
  await shows("What shall we work on?");
  await send("one", "say Spare.");
  await idle();
  await button("Delete this session").click();
  await page.evaluate(() => history.go(-2));
  await page.locator("h1", { hasText: "Precious" }).waitFor();
  assert.equal(await button("Delete").isVisible(), false);
  assert.deepEqual(await titles(service), ["say Spare. (1)", "say Precious. (1)"]);
});

test("a second click where Send was neither stops the turn nor sends again", async (t) => {
  const { service, page, button, prompt, turns, idle } = await visit(browser, t, PHONE);
  await field(page, "Agent").selectOption("one");
  await prompt.fill("await go; say Done.");
  const posts = [];
  page.on("request", (request) => request.method() === "POST" && posts.push(request.url().split("/").at(-1)));
  const { x, y, width, height } = await button("Send").boundingBox();
  const click = () => page.mouse.click(x + width / 2, y + height / 2);
  await click();
  await button("Stop").waitFor();
  await click();
  service.write("go");
  await idle();
  assert.deepEqual([posts, await turns.locator(".prose").allInnerTexts()], [["execute"], ["Done."]]);
});

test("after a lost reply, the same prompt or answer acts once, and a new session is new", async (t) => {
  const { service, page, button, prompt, turns, send, shows, idle } = await visit(browser, t);
  const sendAndLose = async (text) => {
    await loseReply(page, "**/execute");
    await prompt.fill(text);
    await prompt.press("Enter");
    await complaint(page, "did not answer");
  };
  await field(page, "Agent").selectOption("one");
  await sendAndLose("say First.");
  await page.getByRole("link", { name: "say First." }).click();
  await idle();
  await page.getByRole("link", { name: "New session" }).click();
  await shows("What shall we work on?");
  await send("one", "say Other.");
  await idle();
  assert.deepEqual(await titles(service), ["say Other. (1)", "say First. (1)"]);

  await sendAndLose("run");
  await page.reload();
  await Promise.all([page.waitForResponse("**/execute"), button("Queue").click()]);
  await loseReply(page, "**/respond");
  await button("Allow once").click();
  await shows("make allowed.");
  await idle();
  assert.deepEqual([await turns.count(), await prompt.inputValue()], [2, ""]);
  assert.deepEqual((await service.call("GET", `/sessions/${sessionOf(page)}`)).queued_turns, []);
});

test("a session that waits is listed, however many are newer", async (t) => {
  const { service, page } = await visit(browser, t, { config: "[service]\nmax_concurrent_turns = 64\n" });
  await service.call("POST", "/execute", order("old", "run"));
  await page.getByRole("navigation").getByText("Needs you").waitFor();
  for (let number = 0; number < 51; number += 1) {
    await service.call("POST", "/execute", order(`newer-${number}`, "help", { agent: "manifest" }));
  }
  await page.reload();
  await page.getByRole("button", { name: "Show older sessions" }).waitFor();
  assert.match(await page.getByRole("navigation").getByRole("listitem").first().innerText(), /^run[^]*Needs you/);
  await page.waitForFunction(() => document.title === "(1) purser");
});

test("an update's card has sizes and replicas, and an up that changes nothing says so", async (t) => {
  const { service, page, button, turns, send, idle } = await visit(browser, t);
  const write = (tag) =>
    service.write(
      "compose.yaml",
      `name: blog\nservices: {web: {image: 'nginx:${tag}', ports: ['80:80'], deploy: {replicas: 2}}}`,
    );
  write("1.27");
  service.json("up", "--yes");
  await send("manifest", "up");
  await idle();
  assert.equal(await turns.locator(".job-title").innerText(), "Nothing to change");
  assert.equal(await turns.locator(".good").count(), 0);

  write("1.28");
  await send("manifest", "up");
  await button("Approve").waitFor();
  assert.deepEqual(await planOf(page).getByRole("cell").allInnerTexts(), ["web", "docker-nano", "2"]);
});

test("a tall plan keeps its buttons in sight, and Approve is off until its risks are accepted", async (t) => {
  const { service, page, button, send, shows, idle } = await visit(browser, t, PHONE);
  const services = ["a", "b", "c", "d"].map((name) => `${name}: {image: 'nginx:1.27', ports: ['80']}`);
  service.write("compose.yaml", `name: blog\nservices: {${services}, debugged: {image: 'node:22', ports: ['9229']}}`);
  await page.evaluate(() => sessionStorage.clear());
  await page.reload();
  await send("manifest", "up");
  await page.waitForFunction(() => document.querySelector(".plan .actions:enabled"));
  const [pane, card, approve] = await Promise.all(
    [page.locator("#scroller"), planOf(page), button("Approve")].map((it) => it.boundingBox()),
  );
  assert(card.height > 2 * pane.height && card.y >= pane.y, "a tall card is shown from its top");
  assert(approve.y + approve.height <= pane.y + pane.height, "its buttons are in sight");
  await shows("More below, with 1 risk");
  assert.equal(await button("Approve").isEnabled(), false);

  await page.getByLabel("Approval key").fill(service.link);
  await page.keyboard.press("Enter");
  await shows("first accept what is at risk");
  assert.deepEqual(service.json("ls"), []);
  await page.keyboard.press("Space");
  assert.equal(await button("Approve").isEnabled(), true);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await shows("Approved");
  await idle();
  assert.equal(service.json("ls").length, 1);
});

test("Enter in the key's field approves", async (t) => {
  const { service, page, button, send, shows } = await visit(browser, t);
  await page.evaluate(() => sessionStorage.clear());
  await page.reload();
  await send("manifest", UP);
  await button("Approve").click();
  await page.getByLabel("Approval key").fill(service.link);
  await page.keyboard.press("Enter");
  await shows("Approved");
});

test("a recovery has amounts, and one way to end the lease", async (t) => {
  const { service, page, button, send, idle } = await visit(browser, t, { sandbox: ["--start-time", "1h"] });
  await send("manifest", `${UP} --wait 1s`);
  await button("Approve").click();
  await button("Cancel the lease").waitFor();
  assert.deepEqual(await planOf(page).locator(".danger").allInnerTexts(), ["Cancel the lease"]);
  const figures = await planOf(page).locator(".figures").innerText();
  assert.match(figures, /fee, paid\s+0\.\d+ \w+\s+Per month while active\s+2\.592 PWR\s+One more fee.*\s+0\.\d+ \w+/);
  await button("Cancel the lease").click();
  await idle();
  assert.deepEqual(service.json("ls"), []);
});

test("errors are in a person's words", async (t) => {
  const config = "[service]\nmax_queued_prompts = 0\n";
  const { service, page, button, prompt, send } = await visit(browser, t, { config });
  const refusalOf = async (text) => {
    await prompt.fill(text);
    await Promise.all([page.waitForResponse("**/execute"), prompt.press("Enter")]);
    return page.locator("#composer-error:not(:empty)").innerText();
  };
  await page.getByRole("button", { name: /folder/i }).click();
  await field(page, "Working folder").fill("absent");
  assert.equal(await refusalOf("say Hi."), '"absent" is not a folder; choose another working folder.');
  await field(page, "Working folder").fill("");
  assert.match(await refusalOf(`say ${service.link}`), /^The prompt holds the approval key[^`]*$/);
  await send("one", "hang");
  await button("Stop").waitFor();
  assert.match(await refusalOf("say Hi."), /^The queue is full/);
});
