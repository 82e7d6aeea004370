// A process that runs `up` on a data folder, and prints the action. With `stall`, it prints and stops for good
// once the node has its transaction.
import { writeSync } from "node:fs";

import { up } from "purser";

import { signerFromMnemonic } from "../examples/wallet.js";
import { broadcastIn, required, SPEC } from "./support.js";

const [dataDir, mode] = process.argv.slice(2);
const fetchFn: typeof fetch = async (input, init) => {
  const reply = await fetch(input, init);
  if (mode === "stall" && broadcastIn(init)) {
    writeSync(1, "sent\n");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  }
  return reply;
};
const network = { chainId: required("COSMOS_CHAIN_ID"), rpcUrl: required("COSMOS_RPC_URL") };
const signer = await signerFromMnemonic(required("COSMOS_MNEMONIC"));
const spec = { ...SPEC, name: "blog", env: { PASSWORD: "hunter2" } };
const options = { network, signer, dataDir, fetchFn, allowLoopback: true, imageCheck: false };
console.log((await up(spec, {}, options)).action);
