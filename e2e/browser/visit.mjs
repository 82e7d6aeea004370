// A `purser serve` on a sandbox of its own, and a tab that has opened the link that it printed.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const { PURSER_BINARY, STAND_IN_CONFIG } = process.env;
const ASKER = [process.execPath, fileURLToPath(new URL("asking-agent.mjs", import.meta.url))];
const PATIENCE_MS = 120_000;

class Service {
  #root = realpathSync(mkdtempSync(join(tmpdir(), "purser-console-")));
  #options;
  #process;
  #sandbox;

  /** `PATH` is empty, so no agent that is on this machine can be found. */
  constructor(variables = {}, config = "") {
    assert(PURSER_BINARY && STAND_IN_CONFIG, "run this through `cargo test --test service -- --ignored chromium`");
    const [home, cwd, nothing] = ["home", "blog", "nothing"].map((name) => join(this.#root, name));
    for (const folder of [home, cwd, nothing]) mkdirSync(folder);
    const asker = `[agents.asker]\nprotocol = "claude"\ncommand = ${JSON.stringify(ASKER)}\n`;
    writeFileSync(join(home, "config.toml"), STAND_IN_CONFIG + asker + config);
    const offline = { PURSER_IMAGE_CHECK: "off", PURSER_SANDBOX_CONTAINERS: "off" };
    this.#options = { cwd, env: { PURSER_HOME: home, PATH: nothing, ...offline, ...variables } };
  }

  /** On the same port as before, if it ran before. */
  async start() {
    const port = this.link ? new URL(this.link).port : "0";
    const stdio = ["ignore", "ignore", "pipe"];
    this.#process = spawn(PURSER_BINARY, ["serve", "--port", port], { ...this.#options, stdio });
    const printed = [];
    for await (const line of createInterface({ input: this.#process.stderr })) {
      printed.push(line);
      this.link = /http:\/\/127\S+/.exec(line)?.[0];
      if (this.link) return;
    }
    assert.fail(`serve printed no link:\n${printed.join("\n")}`);
  }

  /** Gives the service, before it starts, a sandbox that is served apart with these options. */
  async serveSandbox(options) {
    const command = ["sandbox", "serve", "--json", "--port", "0", ...options];
    this.#sandbox = spawn(PURSER_BINARY, command, { ...this.#options, stdio: ["ignore", "pipe", "ignore"] });
    const [line] = await once(createInterface({ input: this.#sandbox.stdout }), "line");
    Object.assign(this.#options.env, JSON.parse(line).env);
  }

  /** A request from another client than the page. */
  async call(method, path, body) {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(new URL(path, this.link), { method, headers, body: JSON.stringify(body) });
    assert(response.ok, `${method} ${path}: ${response.status}`);
    return response.status === 204 ? null : response.json();
  }

  async stop(signal = "SIGTERM") {
    if (this.#process?.kill(signal)) await once(this.#process, "exit");
  }

  async remove() {
    await this.stop();
    if (this.#sandbox?.kill()) await once(this.#sandbox, "exit");
    rmSync(this.#root, { recursive: true });
  }

  write(name, content = "") {
    mkdirSync(dirname(join(this.#options.cwd, name)), { recursive: true });
    writeFileSync(join(this.#options.cwd, name), content);
  }

  /** A command that goes on running, on the same sandbox. */
  spawn(...command) {
    return spawn(PURSER_BINARY, command, { ...this.#options, stdio: ["pipe", "pipe", "ignore"] });
  }

  /** What the command line says, from the same sandbox. */
  json(...command) {
    return JSON.parse(execFileSync(PURSER_BINARY, [...command, "--json"], { ...this.#options, stdio: "pipe" }));
  }
}

/** Fails the test if the page throws, breaks its policy, asks anything of another origin or puts the key in a URL. */
export async function visit(browser, test, { variables, config, sandbox, ...device } = {}) {
  const service = new Service(variables, config);
  const context = await browser.newContext({ reducedMotion: "reduce", ...device });
  const faults = [];
  test.after(async () => {
    await context.close();
    await service.remove();
    assert.deepEqual(faults, []);
  });
  if (sandbox) await service.serveSandbox(sandbox);
  await service.start();
  const { origin } = new URL(service.link);
  context.setDefaultTimeout(PATIENCE_MS);
  context.on("weberror", (fault) => faults.push(fault.error().stack));
  context.on("console", (message) => /Content.Security|Trusted/i.test(message.text()) && faults.push(message.text()));
  context.on("request", (request) => {
    const url = new URL(request.url());
    if (url.origin !== origin || url.search.includes("key")) faults.push(`requested ${url}`);
  });
  const page = await context.newPage();
  await page.goto(service.link);
  return { service, ...controlsOf(page) };
}

/** What a person does on the console's page. */
export function controlsOf(page) {
  const button = (name) => page.getByRole("button", { name, exact: true });
  const prompt = page.getByRole("textbox", { name: "Prompt" });
  const turns = page.getByRole("article");
  return {
    page,
    button,
    prompt,
    turns,
    /** Waits until the conversation shows this text. */
    shows: (text) => page.getByRole("region", { name: "Conversation" }).getByText(text).last().waitFor(),
    idle: () => button("Send").waitFor(),
    /** Begins a turn, and waits until it is on the page. */
    async send(agent, text) {
      await button("Send").waitFor();
      const before = await turns.count();
      await page.getByLabel("Agent", { exact: true }).selectOption(agent);
      await prompt.fill(text);
      await button("Send").click();
      await turns.nth(before).waitFor();
    },
  };
}

/** A step of the stand-in agent that says any text. */
export function say(text) {
  return update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
}

export function update(fields) {
  return `update ${JSON.stringify(fields).replaceAll(";", "\\u003b")}`;
}
