// Programs in the three namespaces, which end with their test.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { RELAY_HOST, device, machine, relay } from "./network.mjs";

export const { PURSER_BINARY, PYTHON, STAND_IN_CONFIG } = process.env;
/** The kind that `STAND_IN_CONFIG` adds. Its prompts are scripts. */
export const KIND = "nightingale";
export const RELAY = `http://${RELAY_HOST}:8791`;
export const DEPLOY = "up --image nginx:1.27 --port 80 --name blog";
const PATIENCE_MS = 150_000;

export const projectFile = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export async function eventually(what, holds) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const found = await holds();
    if (found) return found;
    assert(Date.now() < deadline, `gave up waiting until ${what}`);
    await sleep(50);
  }
}

/** Starts a program, and gathers the lines that it prints. */
export function start(test, place, command, options) {
  const child = spawn(...place.enter(...command), options);
  const exited = once(child, "close");
  const program = {
    child,
    lines: [],
    remarks: "",
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      await exited;
    },
    firstLine: () =>
      eventually(`${command} speaks`, () => {
        assert(program.lines[0] || child.exitCode === null, `${command} ended: ${program.remarks}`);
        return program.lines[0];
      }),
  };
  createInterface({ input: child.stdout }).on("line", (line) => program.lines.push(line));
  child.stderr.on("data", (text) => (program.remarks += text));
  test.after(() => program.stop());
  return program;
}

/** A user's purser in one namespace, with a home and a working folder. Its `PATH` has no agent. */
export class User {
  constructor(test, place, config = "", variables = {}) {
    const root = mkdtempSync(join(tmpdir(), "purser-remote-"));
    [this.home, this.cwd] = ["home", "blog"].map((name) => join(root, name));
    for (const folder of [this.home, this.cwd]) mkdirSync(folder);
    writeFileSync(join(this.home, "config.toml"), config);
    const offline = { PURSER_IMAGE_CHECK: "off", PURSER_SANDBOX_CONTAINERS: "off" };
    this.options = { cwd: this.cwd, env: { PURSER_HOME: this.home, PATH: this.cwd, ...offline, ...variables } };
    [this.test, this.place] = [test, place];
  }

  /** Starts a command that stays running, and gives it with the keys of its first line. */
  async start(...words) {
    const program = start(this.test, this.place, [PURSER_BINARY, ...words, "--json"], this.options);
    const hello = JSON.parse(await program.firstLine());
    assert(!hello.error, JSON.stringify(hello));
    return Object.assign(program, hello);
  }

  /** What a command prints, whether it fails or not. */
  json(...words) {
    return new Promise((resolve) => {
      const command = this.place.enter(PURSER_BINARY, ...words, "--json");
      execFile(...command, this.options, (_, output) => resolve(JSON.parse(output)));
    });
  }

  leases = async () => (await this.json("ls")).map(({ name, leaseState }) => `${name} ${leaseState}`);
}

export function startRelay(test, port = "8791", variables = {}) {
  return new User(test, relay, "", variables).start("relay", "--bind", RELAY_HOST, "--port", port);
}

export function startPython(test) {
  const env = { MANIFOLDONE_AGENT_SERVICE_PORT: "0" };
  return start(test, machine, [PYTHON, "-B", projectFile("examples/agent-service/service.py")], { env }).firstLine();
}

/** `purser connect` on a computer of its own, or that of `user`, and calls to its port. */
export async function connect(test, link, user = new User(test, device)) {
  const program = await user.start("connect", ...(link ? [link] : []), "--port", "0");
  const call = async (method, path, body) => {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(program.url + path, { method, headers, body: body && JSON.stringify(body) });
    return { status: response.status, ...(await response.json().catch(() => ({}))) };
  };
  const port = Object.assign(program, {
    user,
    get: (path) => call("GET", path),
    post: async (path, body) => call("POST", path, body),
    snapshot: async (session) => (await fetch(`${program.url}/sessions/${session}`)).json(),
    presence: async () => (await port.get("/machines")).machines[0],
    until: (online) => eventually(`online is ${online}`, async () => (await port.presence()).online === online),
    /** Each event, as soon as it has arrived. */
    async *events(session) {
      const response = await fetch(`${program.url}/sessions/${session}/stream`);
      assert.equal(response.status, 200);
      let unfinished = "";
      for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
        const frames = (unfinished + text).split("\n\n");
        unfinished = frames.pop();
        for (const frame of frames.filter((frame) => !frame.startsWith(":"))) {
          yield { id: Number(/^id: (\d+)/m.exec(frame)[1]), ...JSON.parse(/^data: (.*)/m.exec(frame)[1]) };
        }
      }
    },
    async transcript(session) {
      const events = [];
      for await (const event of port.events(session)) events.push(event);
      return events;
    },
    /** Has the `manifest` kind make a plan, and gives the answer that approves it. */
    async plan(session_id, prompt) {
      assert.equal((await port.post("/execute", { session_id, agent: "manifest", prompt })).status, 202);
      const { request_id } = await eventually("it asks", async () => (await port.snapshot(session_id)).pending_requests[0]);
      return { request_id, decision: "allow", approval_key: program.approval_key };
    },
  });
  return port;
}

/** Calls a port on the machine's loopback, as any program there can. */
export function postOnMachine(url, body) {
  const script = `const [url, body] = process.argv.slice(1);
    const response = await fetch(url, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    console.log(JSON.stringify({ status: response.status, ...(await response.json()) }));`;
  return JSON.parse(machine.run(process.execPath, "--input-type=module", "--eval", script, url, JSON.stringify(body)));
}
