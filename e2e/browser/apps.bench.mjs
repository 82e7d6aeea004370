// How soon the list of 50 apps is on the screen, and what five tabs ask of the provider. It needs install.sh.
// Usage: node e2e/browser/apps.bench.mjs target/release/purser
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

import { launch } from "./chromium.mjs";

const APPS = 50;
const RUNS = 7;
const TABS = 5;

const binary = resolve(process.argv[2]);
const home = mkdtempSync(join(tmpdir(), "purser-bench-"));
const env = { PURSER_HOME: home, PATH: home, PURSER_IMAGE_CHECK: "off", PURSER_SANDBOX_CONTAINERS: "off" };
const browser = await launch();

/** Runs `measure` on a service that has just started. `requests` grows by a line for each that the service sends. */
async function withService(measure, variables = {}) {
  const service = spawn(binary, ["serve", "--port", "0", "--json"], { cwd: home, env: { ...env, ...variables } });
  const requests = [];
  createInterface({ input: service.stderr }).on("line", (line) => line.startsWith("debug:") && requests.push(line));
  try {
    const [hello] = await once(createInterface({ input: service.stdout }), "line");
    return await measure(`${JSON.parse(hello).url}/`, requests);
  } finally {
    service.kill();
    await once(service, "exit");
  }
}

/** A tab with no cache, in which `painted` is the time of the frame after the first one that has every row. */
async function openTab(url) {
  const page = await browser.newPage();
  await page.addInitScript((apps) => {
    window.painted = new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (document.querySelectorAll(".app-table tbody tr").length < apps) return;
        observer.disconnect();
        requestAnimationFrame(() => requestAnimationFrame(() => resolve(performance.now())));
      });
      observer.observe(document, { childList: true, subtree: true });
    });
  }, APPS);
  await page.goto(url);
  return page;
}

async function paintAfterPress(url) {
  const page = await openTab(url);
  await page.getByText("No sessions yet.").waitFor();
  const milliseconds = await page.getByRole("link", { name: "Apps" }).evaluate(async (link) => {
    const start = performance.now();
    link.click();
    return (await window.painted) - start;
  });
  await page.close();
  return milliseconds;
}

async function paintInNewTab(url) {
  const page = await openTab(`${url}#apps`);
  const milliseconds = await page.evaluate(() => window.painted);
  await page.close();
  return milliseconds;
}

async function watchInTabs(url, requests) {
  const start = performance.now();
  const pages = await Promise.all(Array.from({ length: TABS }, () => browser.newPage()));
  await Promise.all(pages.map((page) => page.goto(`${url}#apps`)));
  await pages[0]
    .locator(".app-state.good")
    .nth(APPS - 1)
    .waitFor({ timeout: 300_000 });
  const seconds = (performance.now() - start) / 1000;
  // A node is asked with POST.
  const toProviders = requests.filter((line) => line.startsWith("debug: GET"));
  assert(toProviders.length >= APPS, requests.join("\n"));
  const refused = toProviders.filter((line) => line.includes(": 429 ")).length;
  const rate = (toProviders.length / seconds).toFixed(1);
  console.log(`${TABS} tabs: every state in ${seconds.toFixed(0)} s, at ${rate} requests a second; ${refused} refused`);
}

function report(name, times) {
  const sorted = times.toSorted((a, b) => a - b).map(Math.round);
  console.log(`${name}: median ${sorted[RUNS >> 1]} ms, from ${sorted[0]} to ${sorted.at(-1)}`);
}

try {
  for (let number = 1; number <= APPS; number += 1) {
    const up = ["up", "--image", "nginx:1.27", "--port", "80", "--name", `app-${number}`, "--yes"];
    execFileSync(binary, up, { cwd: home, env, stdio: "pipe" });
  }
  const [pressed, loaded] = [[], []];
  for (let run = 0; run < RUNS; run += 1) {
    await withService(async (url) => {
      pressed.push(await paintAfterPress(url));
      loaded.push(await paintInNewTab(url));
    });
  }
  report("From pressing Apps, on a service that has read nothing yet", pressed);
  report("From opening the address in a new tab", loaded);
  await withService(watchInTabs, { LOG_LEVEL: "debug" });
} finally {
  await browser.close();
  rmSync(home, { recursive: true });
}
