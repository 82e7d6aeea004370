// A process that calls one function on the sandbox that its variables name, and prints the result or the error as
// JSON. It is the npm package's part in tests/sandbox/four_hosts.
import * as purser from "purser";

import { signerFromMnemonic } from "../examples/wallet.js";
import { required } from "./support.js";

const [name = "", first = "", more = ""] = process.argv.slice(2);
const options: purser.OperationOptions = {
  network: { chainId: required("COSMOS_CHAIN_ID"), rpcUrl: required("COSMOS_RPC_URL") },
  signer: await signerFromMnemonic(required("COSMOS_MNEMONIC")),
  allowLoopback: true,
  imageCheck: false,
  ...JSON.parse(more),
};
try {
  console.log(JSON.stringify(await Reflect.get(purser, name)(JSON.parse(first), {}, options)));
} catch (error) {
  if (!(error instanceof purser.PurserError)) throw error;
  console.log(JSON.stringify({ error: { ...error.toJSON(), details: { ...error.details, hint: error.hint } } }));
}
