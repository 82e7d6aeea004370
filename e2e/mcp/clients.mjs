// The official TypeScript SDK's clients against `purser mcp`: node clients.mjs PURSER SCHEMAS
// Each speaks to a server of its own, and the results must fit the TypeScript servers' schemas as well as ours.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, it } from "node:test";

import { narrowings } from "./schemas.mjs";

const require = createRequire(new URL("../../target/e2e/mcp/", import.meta.url));
const { AjvJsonSchemaValidator } = require("@modelcontextprotocol/sdk/validation/ajv");
const [purser, schemas] = process.argv.slice(2);
const { servers } = JSON.parse(readFileSync(schemas, "utf8"));
const upstream = new Map(Object.values(servers).flatMap(({ tools }) => tools.map((tool) => [tool.name, tool])));
const identity = { name: "e2e", version: "1" };
const capabilitiesOf = (answer) => (answer ? { elicitation: { form: {} } } : {});
const SPEC = { image: "nginx:1.27", port: 80, size: "docker-nano", env: { GREETING: "hunter2" } };

/** The keys that purser adds to a result. Its own schema lists them, and the rest must fit upstream's exactly. */
const ADDED_KEYS = { manage_domain_orchestrated: ["dns"], app_status: ["name", "status", "running", "warnings"] };

const SDKS = {
  "SDK 1, revision 2025-11-25": (answer) => {
    const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
    const client = new Client(identity, { capabilities: capabilitiesOf(answer) });
    if (answer) client.setRequestHandler(require("@modelcontextprotocol/sdk/types.js").ElicitRequestSchema, answer);
    const call = (request, options) => client.callTool(request, undefined, options);
    return { client, call, Transport: require("@modelcontextprotocol/sdk/client/stdio.js").StdioClientTransport };
  },
  "SDK 2, revision 2026-07-28": (answer) => {
    const { Client } = require("@modelcontextprotocol/client");
    const versionNegotiation = { mode: { pin: "2026-07-28" } };
    const client = new Client(identity, { capabilities: capabilitiesOf(answer), versionNegotiation });
    if (answer) client.setRequestHandler("elicitation/create", answer);
    const call = (request, options) => client.callTool(request, options);
    return { client, call, Transport: require("@modelcontextprotocol/client/stdio").StdioClientTransport };
  },
};

/** A client of a new server. With `served` flags, its network is a served sandbox. `prepare` may change its variables. */
async function connect(test, sdk, { served, hasForms = true, prepare } = {}) {
  const home = mkdtempSync(join(tmpdir(), "purser-mcp-"));
  const env = { HOME: home, PURSER_HOME: home, PURSER_IMAGE_CHECK: "off", PURSER_SANDBOX_CONTAINERS: "off" };
  const forms = [];
  const answers = [];
  const answer = ({ params }) => {
    forms.push(params);
    const content = answers.shift();
    return content ? { action: "accept", content } : { action: "decline" };
  };
  const { client, call, Transport } = sdk(hasForms ? answer : undefined);
  const command = ["sandbox", "serve", "--json", "--port", "0", ...(served ?? [])];
  const node = served && spawn(purser, command, { env, stdio: ["ignore", "pipe", "ignore"] });
  test.after(async () => {
    await client.close();
    if (node?.kill()) await once(node, "exit");
    rmSync(home, { recursive: true });
  });
  if (node) Object.assign(env, JSON.parse((await once(createInterface(node.stdout), "line"))[0]).env);
  const serversEnv = prepare?.(env) ?? env;
  await client.connect(new Transport({ command: purser, args: ["mcp"], env: serversEnv, cwd: home, stderr: "ignore" }));
  // From here on the client checks each result against our schema.
  const { tools } = await client.listTools();
  const progress = [];

  async function run(name, input, given) {
    forms.length = 0;
    answers.splice(0, Infinity, ...given);
    const onprogress = ({ message }) => message?.startsWith("{") && progress.push(JSON.parse(message).kind);
    const result = await call({ name, arguments: input }, { onprogress, timeout: 300_000 });
    assert.deepEqual(answers, [], `${name} did not ask everything: ${result.content[0].text}`);
    return result;
  }
  async function succeeds(name, input, ...given) {
    const { isError, content, structuredContent } = await run(name, input, given);
    assert.ok(!isError, content[0].text);
    assert.deepEqual(JSON.parse(content[0].text), structuredContent);
    if (!structuredContent.job_id) fitsUpstream(name, structuredContent);
    return structuredContent;
  }
  async function fails(name, input, ...given) {
    const { isError, content } = await run(name, input, given);
    assert.ok(isError && !content[0].text.includes("hunter2"), content[0].text);
    return JSON.parse(content[0].text);
  }
  return { tools, forms, progress, succeeds, fails, env };
}

function fitsUpstream(name, result) {
  const shared = Object.entries(result).filter(([key]) => !ADDED_KEYS[name]?.includes(key));
  const validate = new AjvJsonSchemaValidator().getValidator(upstream.get(name)?.outputSchema ?? {});
  const verdict = validate(Object.fromEntries(shared));
  assert.ok(verdict.valid, `${name}: ${verdict.errorMessage}`);
}

/** Runs `purser approve` on a terminal of its own, and types each answer once its question shows. Gives the status. */
async function approve(env, ...dialogue) {
  const variables = { ...env, PATH: process.env.PATH, NO_COLOR: "1", PURSER: purser };
  const terminal = spawn("script", ["-qefc", '"$PURSER" approve --yes', "/dev/null"], { env: variables, timeout: 120_000 });
  let [screen, seen] = ["", 0];
  terminal.stdout.on("data", (text) => {
    screen += text;
    if (dialogue.length === 0 || !screen.includes(dialogue[0][0], seen)) return;
    seen = screen.length;
    terminal.stdin.write(`${dialogue.shift()[1]}\n`);
  });
  const [status] = await once(terminal, "close");
  assert.deepEqual(dialogue, [], screen);
  return status;
}

const [confirm, yes] = [{ verdict: "confirm" }, { verdict: "yes" }];

for (const [title, sdk] of Object.entries(SDKS)) {
  describe(title, { concurrency: true }, () => {
    it("lists tools that accept what the TypeScript servers' tools accept", async (test) => {
      const { tools } = await connect(test, sdk);
      assert.deepEqual([...upstream.keys()].filter((name) => !tools.some((tool) => tool.name === name)), []);
      for (const ours of tools.filter(({ name }) => upstream.has(name))) {
        const theirs = upstream.get(ours.name);
        assert.deepEqual(narrowings(ours.inputSchema, theirs.inputSchema, ours.name), []);
        assert.deepEqual(narrowings(theirs.outputSchema ? ours.outputSchema : {}, theirs.outputSchema ?? {}, ours.name), []);
        assert.deepEqual([ours.annotations, ours._meta], [theirs.annotations, theirs._meta], ours.name);
        const unlisted = Object.keys(theirs.inputSchema.properties).filter((name) => !ours.inputSchema.properties[name]);
        assert.deepEqual(unlisted, [], ours.name);
      }
    });

    it("runs the five tools, with a decline and an edit, and every read-only one", async (test) => {
      const { succeeds, fails, forms, progress } = await connect(test, sdk);
      assert.equal((await fails("deploy_app_orchestrated", { spec: SPEC })).code, "OPERATION_CANCELLED");
      assert.equal((await succeeds("leases_by_tenant", {})).total, "0");

      const edit = { verdict: "edit_env", env_json: '{"MODE": "edited"}' };
      const app = await succeeds("deploy_app_orchestrated", { spec: SPEC }, edit, confirm, yes);
      assert.match(forms[2].message, /variables: GREETING, MODE/);
      assert.ok(progress.includes("deploy_app_broadcast"), progress.join());
      const saved = JSON.parse(JSON.parse(readFileSync(app.manifestPath, "utf8")).manifest_json);
      assert.deepEqual(saved.env, { GREETING: "hunter2", MODE: "edited" });

      const [lease, fqdn] = [{ lease_uuid: app.leaseUuid }, "blog.example.com"];
      const set = await succeeds("manage_domain_orchestrated", { action: "set", fqdn, ...lease }, yes);
      assert.equal(set.finalCustomDomain, fqdn);
      assert.match(set.dns[0], /CNAME/);
      assert.equal((await succeeds("lookup_custom_domain_orchestrated", { fqdn })).lease.leaseUuid, app.leaseUuid);
      assert.equal((await succeeds("lease_by_custom_domain", { custom_domain: fqdn })).lease.uuid, app.leaseUuid);
      await succeeds("manage_domain_orchestrated", { action: "clear", ...lease }, yes);
      assert.equal((await succeeds("lookup_custom_domain_orchestrated", { fqdn })).lease, null);
      assert.ok((await succeeds("troubleshoot_deployment_orchestrated", lease)).markdown.includes(app.leaseUuid));

      for (const name of ["app_status", "wait_for_app_ready", "get_logs", "app_diagnostics", "app_releases"]) {
        assert.equal((await succeeds(name, lease)).lease_uuid, app.leaseUuid);
      }
      assert.equal((await succeeds("credit_balance", {})).running_apps, "1");
      assert.equal((await succeeds("get_providers", {})).providers.length, 2);
      assert.equal((await succeeds("browse_catalog", {})).skus.length, (await succeeds("get_skus", {})).skus.length);
      assert.ok((await succeeds("check_deployment_readiness", { size: SPEC.size })).ready);
      assert.ok((await succeeds("build_manifest_preview", { image: SPEC.image, port: 80 })).validation.valid);

      assert.equal((await fails("close_lease_orchestrated", lease, { verdict: "no" })).code, "OPERATION_CANCELLED");
      assert.equal((await succeeds("close_lease_orchestrated", lease, yes)).finalState, "LEASE_STATE_CLOSED");
      assert.equal((await succeeds("leases_by_tenant", {})).total, "1");
    });

    it("runs the lease and provider servers' changing tools", async (test) => {
      const { succeeds } = await connect(test, sdk);
      const { lease_uuid } = await succeeds("deploy_app", SPEC, confirm, yes);
      const { manifest_json: manifest } = await succeeds("build_manifest_preview", { image: "nginx:1.28", port: 80 });
      await succeeds("update_app", { lease_uuid, manifest }, yes);
      assert.equal((await succeeds("app_releases", { lease_uuid })).releases.at(-1).image, "nginx:1.28");
      assert.ok((await succeeds("set_item_custom_domain", { lease_uuid, custom_domain: "a.example.com" }, yes)).confirmed);
      assert.equal((await succeeds("close_lease", { lease_uuid }, yes)).outcome, "stopped");
    });

    it("runs purser's own tools, whose results the client checks against the derived schemas", async (test) => {
      const { succeeds } = await connect(test, sdk);
      const app = { lease_uuid: "nginx" };
      assert.equal((await succeeds("plan", { spec: SPEC })).name, "nginx");
      const { urls } = await succeeds("up", { spec: SPEC }, confirm, yes);
      assert.equal((await succeeds("web_address", { app: "nginx" })).url, urls[0]);
      assert.equal((await succeeds("restart_app", app, yes)).status, "ready");
      assert.equal((await succeeds("fund_credit", { amount: "1PWR" }, { ...yes, buy_credit: "yes" })).code, 0);
      assert.equal((await succeeds("list_apps", { all: true })).apps.length, 1);
      assert.equal((await succeeds("history", {})).history.length, 3);
      assert.deepEqual(await succeeds("resume", {}), { operations: [] });
    });

    it("deploys with no elicitation after `purser approve`, and buys nothing before it or on a decline", async (test) => {
      const { succeeds, fails, env } = await connect(test, sdk, { hasForms: false });
      const books = async () => [(await succeeds("leases_by_tenant", {})).total, await succeeds("credit_balance", {})];
      const before = await books();
      const proposal = { spec: SPEC, fund: "2PWR" };

      const declined = await succeeds("up", proposal);
      assert.equal(declined.status, "waiting_for_approval");
      assert.equal(await approve(env, ["[N]o: ", "n"]), 3);
      assert.equal((await fails("wait_for_job", { job_id: declined.job_id })).status, "declined");

      const { job_id, next } = await succeeds("up", proposal);
      assert.ok(next.includes(`purser approve ${job_id}`), next);
      assert.equal((await succeeds("wait_for_job", { job_id, timeout_seconds: 0 })).status, "waiting_for_approval");
      assert.deepEqual(await books(), before);

      const waiting = succeeds("wait_for_job", { job_id });
      assert.equal(await approve(env, ["Buy 2 PWR of credit and deploy?", "y"]), 0);
      let job = await waiting;
      while (job.next) job = await succeeds("wait_for_job", { job_id });
      assert.equal(job.status, "succeeded");
      assert.ok((await succeeds("app_status", { lease_uuid: job.result.leaseUuid })).running);
      assert.equal((await books())[0], "1");
    });

    it("recovers from an upload that keeps failing", async (test) => {
      const { succeeds, fails } = await connect(test, sdk, { served: ["--fault", "upload-unavailable=1000"] });
      const { code, details } = await fails("deploy_app_orchestrated", { spec: SPEC }, confirm, yes, { choice: "close_lease" });
      assert.deepEqual([code, details.recovery_outcome], ["OPERATION_CANCELLED", "close_lease"]);
      const { leases } = await succeeds("leases_by_tenant", {});
      assert.deepEqual(leases.map(({ uuid, stateLabel }) => [uuid, stateLabel]), [[details.lease_uuid, "rejected"]]);
    });
  });
}

it("lets a server with a locked wallet propose, and takes the password only from the terminal", async (test) => {
  const password = "a long password";
  const prepare = (env) => {
    const input = env.COSMOS_MNEMONIC;
    Object.assign(env, { COSMOS_MNEMONIC: "", MANIFEST_KEY_FILE: join(env.HOME, "key.json"), MANIFEST_KEY_PASSWORD: password });
    execFileSync(purser, ["wallet", "import"], { env, input, stdio: ["pipe", "ignore", "pipe"] });
    return { ...env, MANIFEST_KEY_PASSWORD: "" };
  };
  const { succeeds, fails, env } = await connect(test, Object.values(SDKS)[0], { served: [], hasForms: false, prepare });
  assert.match((await fails("up", { spec: SPEC })).details.hint, /in a file/);
  const { job_id } = await succeeds("up", { image: SPEC.image, port: 80 });
  const wrong = ["Password for", "not this one"];
  assert.equal(await approve(env, wrong, wrong, wrong), 1);
  assert.equal((await succeeds("wait_for_job", { job_id, timeout_seconds: 0 })).status, "waiting_for_approval");
  assert.equal(await approve(env, ["Password for", password], ["[N]o: ", "y"]), 0);
  assert.equal((await succeeds("wait_for_job", { job_id })).status, "succeeded");
});

it("notices a schema that accepts less", () => {
  const theirs = { type: "object", properties: { a: { type: "integer", minimum: 1 } } };
  const ours = { required: ["a"], properties: { a: { type: "number", minimum: 2 }, b: { pattern: "x" } } };
  assert.deepEqual(narrowings(ours, theirs), ["$: required", "$.a: minimum", "$.b: pattern"]);
});
