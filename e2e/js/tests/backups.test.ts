// Reading an app's repository with the real restic, for a wallet that only signs.
import assert from "node:assert/strict";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { type TestContext, test } from "node:test";

import { listBackups, up } from "purser";

import { failure, listen, required, run, serve, SPEC } from "./support.js";

const REPOSITORY = "rest:http://backups.example.com/blog";

/** restic's REST protocol, in memory. restic reaches it as its proxy, so the name is never looked up. */
async function storage(t: TestContext): Promise<string> {
  const files = new Map<string, Buffer>();
  const { port } = await listen(t, async (request, response) => {
    const path = new URL(request.url ?? "").pathname;
    const body = await buffer(request);
    const file = files.get(path);
    if (request.method === "POST") files.set(path, body);
    else if (request.method === "DELETE") files.delete(path);
    else if (path.endsWith("/")) {
      const names = [...files.keys()].filter((name) => name.startsWith(path) && name !== path);
      return response.end(JSON.stringify(names.map((name) => name.slice(path.length))));
    } else if (file) return response.setHeader("content-length", file.length).end(file);
    else response.statusCode = 404;
    return response.end();
  });
  return `http://127.0.0.1:${port}`;
}

/** Has the provider show a manifest with backups. Only the command can deploy one, since it needs a derived image. */
function withBackups(password: string): typeof fetch {
  const backup = { location: REPOSITORY, credentials: [], password, every_seconds: 3600, keep: 2 };
  const labels = { "purser.values": JSON.stringify({ version: 1, backup }) };
  const manifest = btoa(JSON.stringify({ image: SPEC.image, labels }));
  return async (input, init) => {
    const reply = await fetch(input, init);
    if (!String(input).endsWith("/releases")) return reply;
    const { releases, ...rest } = (await reply.json()) as { releases: object[] };
    return Response.json({ ...rest, releases: releases.map((release) => ({ ...release, manifest })) });
  };
}

test("restic lists an app's sealed snapshots, and each way to fail has its error", async (t) => {
  const { options, folder } = await serve(t);
  const { leaseUuid: app } = await up({ name: "blog", image: SPEC.image, port: SPEC.port }, {}, options);
  const list = (password: string) => listBackups({ app }, {}, { ...options, fetchFn: withBackups(password) });
  const proxy = await storage(t);
  Object.assign(process.env, { PATH: folder, HTTP_PROXY: proxy, RESTIC_PASSWORD_COMMAND: "not-inherited" });
  await failure(list("made-up"), "INVALID_CONFIG", /need restic/);

  const programs = required("PURSER_RESTIC_FOLDER");
  process.env.PATH = programs;
  await failure(list("made-up"), "QUERY_FAILED", /there is no repository/);

  const env = { HTTP_PROXY: proxy, RESTIC_REPOSITORY: REPOSITORY, RESTIC_PASSWORD: "made-up" };
  const restic = (...words: string[]) => run(join(programs, "restic"), ["--no-cache", ...words], { env });
  const save = async (tags: string): Promise<string> => {
    const words = ["--tag", `${tags},service=app,series=aa`, "--stdin-from-command", "/bin/echo"];
    return JSON.parse((await restic("backup", "--json", "--quiet", "--force", ...words)).stdout).snapshot_id;
  };
  await restic("init");
  const id = await save("purser=data");
  await save(`purser=seal,data=${id},kind=live,method=files`);
  const { snapshots } = await list("made-up");
  assert.deepEqual(
    snapshots.map((snapshot) => [snapshot.id, snapshot.service, snapshot.kind]),
    [[id, "app", "live"]],
  );
  await failure(list("another"), "INVALID_CONFIG", /the password does not open/);
});
