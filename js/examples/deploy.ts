// Deploys an app, examines it and closes its lease. Run it with the variables that `purser sandbox serve` prints.
import { doctor, down, type OperationOptions, PurserError, up } from "purser";

import { signerFromMnemonic } from "./wallet.js";

const { COSMOS_CHAIN_ID: chainId, COSMOS_RPC_URL: rpcUrl, COSMOS_MNEMONIC: mnemonic } = process.env;
if (!chainId?.startsWith("purser-sandbox-") || !rpcUrl || !mnemonic) {
  throw new Error("this example spends without asking, so it needs the variables that `purser sandbox serve` prints");
}

const options: OperationOptions = {
  network: { chainId, rpcUrl },
  signer: await signerFromMnemonic(mnemonic),
  dataDir: "purser-data",
  allowLoopback: true,
  imageCheck: process.env.PURSER_IMAGE_CHECK !== "off",
};

try {
  const { urls } = await up(
    { name: "hello", image: "nginxinc/nginx-unprivileged:1.27", port: 8080 },
    {
      onProgress(event) {
        if (event.kind === "deployment_plan_rendered") console.log(event.block.text);
      },
    },
    options,
  );
  console.log(`\nRunning at ${urls.join(", ")}\n`);
  console.log((await doctor({ app: "hello" }, {}, options)).markdown);
  console.log((await down({ app: "hello" }, {}, { ...options, acceptRisks: ["data-loss"] })).finalState);
} catch (error) {
  if (!(error instanceof PurserError)) throw error;
  console.error(`${error.code}: ${error.message}`);
  console.error(error.details.operation_id ? "Something is paid for: run this again to finish." : (error.hint ?? ""));
  process.exitCode = 1;
}
