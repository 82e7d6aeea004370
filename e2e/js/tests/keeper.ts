// A process that deploys an app with a backup, or restores it, and prints its address. It runs beside a container
// engine, on a machine whose only network is loopback.
import assert from "node:assert/strict";

import { type AppSpec, restore, takeBackup, up } from "purser";

import { signerFromMnemonic } from "../examples/wallet.js";

const [mode, repository = ""] = process.argv.slice(2);
const { COSMOS_CHAIN_ID: chainId = "", COSMOS_RPC_URL: rpcUrl = "", COSMOS_MNEMONIC: phrase = "" } = process.env;
const spec: AppSpec = {
  name: "diary",
  image: "keeper:1",
  size: "docker-small",
  port: 8000,
  command: ["sh", "-c", `echo ${mode} >> /data/index.html; trap exit TERM; httpd -f -p 8000 -h /data & wait`],
  health_check: { test: ["CMD", "wget", "-qO-", "http://127.0.0.1:8000/"], interval: "1s" },
  backup: { repository, credentials: ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] },
};
const callbacks = { onSecret: async (name: string) => (name === "RESTIC_PASSWORD" ? "made-up" : process.env[name]) };
const signer = await signerFromMnemonic(phrase);
const options = { network: { chainId, rpcUrl }, signer, allowLoopback: true, journal: "memory" as const };
const pushing = { ...options, registry: "ghcr.io/me/shop" };

if (mode === "first") {
  await assert.rejects(up(spec, callbacks, options), { hint: /the option `registry`/ });
  const { urls } = await up(spec, callbacks, pushing);
  await takeBackup({ app: "diary" }, {}, options);
  console.log(urls[0]);
} else {
  console.log((await restore({ app: "diary", spec }, callbacks, pushing)).urls[0]);
}
