// How soon the list of 50 apps is on the screen, what five tabs ask of the provider, and how soon a change shows.
// It needs install.sh.
// Usage: node e2e/browser/apps.bench.mjs target/release/purser
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { extname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { launch } from "./chromium.mjs";

const APPS = 50;
const RUNS = 7;
const TABS = 5;
const TYPES = { ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".html": "text/html" };

const binary = resolve(process.argv[2]);
const home = mkdtempSync(join(tmpdir(), "purser-bench-"));
const env = { PURSER_HOME: home, PATH: home, PURSER_IMAGE_CHECK: "off", PURSER_SANDBOX_CONTAINERS: "off" };
const browser = await launch();

const run = (...words) => execFileSync(binary, words, { cwd: home, env, stdio: "pipe" });

/**
 * Runs `measure` on a server that has just started, with the keys of its first line. `requests` grows by a line for
 * each that it sends.
 */
async function withServer(command, measure, variables = {}) {
  const service = spawn(binary, [...command, "--port", "0", "--json"], { cwd: home, env: { ...env, ...variables } });
  const requests = [];
  createInterface({ input: service.stderr }).on("line", (line) => line.startsWith("debug:") && requests.push(line));
  try {
    const [hello] = await once(createInterface({ input: service.stdout }), "line");
    return await measure({ ...JSON.parse(hello), requests });
  } finally {
    service.kill();
    await once(service, "exit");
  }
}

/** A tab with no cache, in which `painted` is the time of the frame after the first one that has every row. */
async function openTab(url, profile = browser) {
  const page = await profile.newPage();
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

async function paintInNewTab(url, profile) {
  const page = await openTab(`${url}#apps`, profile);
  const milliseconds = await page.evaluate(() => window.painted);
  await page.close();
  return milliseconds;
}

/** The static host allows no caching, and the browser has only its pairing. */
async function paintExported({ url: relay }) {
  run("console", "export", "site");
  const site = createServer((request, response) => {
    const file = join(home, "site", new URL(request.url, relay).pathname.replace(/\/$/, "/index.html"));
    if (!existsSync(file)) return response.writeHead(404).end();
    const headers = { "Content-Type": TYPES[extname(file)] ?? "application/json", "Cache-Control": "no-store" };
    response.writeHead(200, headers).end(readFileSync(file));
  });
  await once(site.listen(0, "127.0.0.1").unref(), "listening");
  const address = `http://127.0.0.1:${site.address().port}/`;
  await withServer(["serve", "--relay", relay, "--console", address, "--pair", "watch"], async ({ url, pair_link }) => {
    const profile = await browser.newContext();
    const page = await profile.newPage();
    await page.goto(pair_link);
    await page.getByRole("button", { name: "Pair", exact: true }).click();
    await page.getByText("No sessions yet.").waitFor({ state: "attached" });
    await page.close();
    await fetch(`${url}/views/apps`);
    const times = [];
    while (times.length < RUNS) times.push(await paintInNewTab(address, profile));
    report("The same, of the exported console through a relay", times);
    await profile.close();
  });
}

async function watchInTabs({ url, approval_key, requests }) {
  const start = performance.now();
  const pages = await Promise.all(Array.from({ length: TABS }, () => browser.newPage()));
  await Promise.all(pages.map((page) => page.goto(`${url}/#apps`)));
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

  // These two were read last, so in turn they would wait for all the others.
  const call = async (path, body) => {
    const request = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    return (await fetch(url + path, request)).json();
  };
  const prompt = "restart app-1";
  await call("/execute", { session_id: "bench", agent: "manifest", prompt });
  const { request_id } = await until(async () => (await call("/sessions/bench")).pending_requests[0]);
  await call("/sessions/bench/respond", { request_id, decision: "allow", approval_key });
  await until(async () => (await call("/sessions/bench")).status === "completed");
  const checkedAt = async (name) => (await call("/views/apps")).apps.find((app) => app.name === name).checkedAt;
  async function reportReading(what, name) {
    const [from, before] = [performance.now(), await checkedAt(name)];
    await until(async () => (await checkedAt(name)) !== before);
    console.log(`${what} until its row is read again: ${((performance.now() - from) / 1000).toFixed(1)} s`);
  }
  await reportReading("From the end of a job on an app", "app-1");
  run("domain", "set", "app-2", "www.example.com", "--yes");
  await reportReading("From a change to a lease on the chain", "app-2");
}

async function until(find) {
  for (;;) {
    const found = await find();
    if (found) return found;
    await sleep(100);
  }
}

function report(name, times) {
  const sorted = times.toSorted((a, b) => a - b).map(Math.round);
  console.log(`${name}: median ${sorted[RUNS >> 1]} ms, from ${sorted[0]} to ${sorted.at(-1)}`);
}

try {
  for (let number = 1; number <= APPS; number += 1) {
    run("up", "--image", "nginx:1.27", "--port", "80", "--name", `app-${number}`, "--yes");
  }
  const [pressed, loaded] = [[], []];
  while (loaded.length < RUNS) {
    await withServer(["serve"], async ({ url }) => {
      pressed.push(await paintAfterPress(`${url}/`));
      loaded.push(await paintInNewTab(`${url}/`));
    });
  }
  report("From pressing Apps, on a service that has read nothing yet", pressed);
  report("From opening the address in a new tab", loaded);
  await withServer(["relay"], paintExported);
  await withServer(["serve"], watchInTabs, { LOG_LEVEL: "debug" });
} finally {
  await browser.close();
  rmSync(home, { recursive: true });
}
