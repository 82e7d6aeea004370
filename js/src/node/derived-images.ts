// Building and pushing a derived image with the user's own engine. `crates/images` does the same for the command.
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

import type { Derivation } from "../platform.js";
import { trustedPath } from "./paths.js";

/** The families of variables that hold purser's own secrets. An engine gets none of them. */
const PRIVATE = /^(COSMOS|MANIFEST|PURSER)_/;
const MAX_OUTPUT_BYTES = 64 << 20;

/** OCI's format has no place for a HEALTHCHECK, and an attestation would make the image an index. */
const BUILDERS = [
  { program: "docker", probes: [["version"], ["buildx", "version"]], build: ["buildx", "build", "--load"] },
  { program: "podman", probes: [["images", "--quiet", "none"]], build: ["build", "--format=docker", "--layers"] },
  { program: "buildah", probes: [["version"]], build: ["build", "--format=docker", "--layers"] },
];

/** A rejection has the engine's last words. */
export async function deriveImage({ dockerfile, repository, name }: Derivation, signal: AbortSignal): Promise<void> {
  const { program, build } = await workingBuilder(signal);
  // Another machine may move `name`, a registry may delete an image that has no tag, and a provider pulls at each start.
  const names = [`${repository}:image-${randomBytes(12).toString("hex")}`, name];
  const context = await mkdtemp(join(tmpdir(), "purser-derived-"));
  try {
    await writeFile(join(context, "Dockerfile"), dockerfile);
    await run(program, [...build, "--platform=linux/amd64", ...names.map((each) => `--tag=${each}`), context], signal);
  } finally {
    await rm(context, { recursive: true, force: true });
  }
  for (const each of names) await run(program, ["push", each], signal);
}

async function workingBuilder(signal: AbortSignal): Promise<(typeof BUILDERS)[number]> {
  const chosen = process.env.PURSER_BUILDER?.trim();
  for (const builder of BUILDERS.filter(({ program }) => !chosen || program === chosen)) {
    const answers = await Promise.allSettled(builder.probes.map((probe) => run(builder.program, probe, signal)));
    if (answers.every(({ status }) => status === "fulfilled")) return builder;
  }
  throw new Error(chosen ? "the program that PURSER_BUILDER names does not work" : "no container engine works");
}

async function run(program: string, words: string[], signal: AbortSignal): Promise<void> {
  const inherited = Object.entries(process.env).filter(([name]) => !PRIVATE.test(name));
  const env = { ...Object.fromEntries(inherited), PATH: trustedPath(), BUILDX_NO_DEFAULT_ATTESTATIONS: "1" };
  try {
    await promisify(execFile)(program, words, { env, signal, maxBuffer: MAX_OUTPUT_BYTES });
  } catch (cause) {
    const said: string = Object(cause).stderr ?? "";
    throw new Error(`${program} said: ${said.trim().split("\n").at(-1)}`, { cause });
  }
}
