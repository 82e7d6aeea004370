// The real claude, codex and gemini each edit two files. `chromium_shows_each_agents_edits_as_diffs`, in
// crates/cli/tests/service, starts the service and their scripted model with no network, and runs this there.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";

import { launch } from "./chromium.mjs";
import { controlsOf } from "./visit.mjs";

const { SERVICE_URL, WORKING_FOLDER } = process.env;
const CHANGES = [
  ["a.txt", ["two"], ["2"]],
  ["b.txt", [], ["new"]],
];

const browser = await launch();
after(() => browser.close());

/** The name, the removed lines and the added lines of each diff. */
const changesIn = (diffs) =>
  diffs.evaluateAll((all) =>
    all.map((diff) => {
      const texts = (selector) => [...diff.querySelectorAll(selector)].map((it) => it.textContent);
      return [texts(".path")[0], texts("del"), texts("ins")];
    }),
  );

describe("an edit of several files is shown as diffs, before and after it is allowed", { concurrency: true }, () => {
  for (const kind of ["claude", "codex", "gemini"]) {
    test(kind, async () => {
      const folder = join(WORKING_FOLDER, kind);
      mkdirSync(folder);
      writeFileSync(join(folder, "a.txt"), "\tone\ntwo\nthree\n");
      const context = await browser.newContext();
      context.setDefaultTimeout(200_000);
      const { page, button, turns, send } = controlsOf(await context.newPage());
      await page.goto(SERVICE_URL);
      await button("Change the folder").click();
      await page.getByLabel("Working folder").fill(folder);
      await send(kind, "mock:change");

      const proposed = [];
      const card = page.getByRole("region", { name: `${kind} asks to use a tool` });
      for (;;) {
        await card.or(button("Send")).waitFor();
        if (!(await card.isVisible())) break;
        const shown = await card.elementHandle();
        proposed.push(...(await changesIn(card.getByRole("group", { name: "Changes to" }))));
        await button("Allow once").click();
        await shown.waitForElementState("hidden");
      }
      assert.deepEqual(proposed, CHANGES);
      assert.deepEqual(await changesIn(turns.getByRole("group", { name: "Changes to" })), CHANGES);
      assert.match(await turns.locator(".byline").innerText(), /2 files changed/);
      const written = ["a.txt", "b.txt"].map((name) => readFileSync(join(folder, name), "utf8"));
      assert.deepEqual(written, ["\tone\n2\nthree\n", "new\n"]);
    });
  }
});
