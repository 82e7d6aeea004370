// Deploys from a page with Keplr. It uses the test network, unless it is built with VITE_CHAIN_ID, VITE_RPC_URL and
// VITE_REST_URL set. Only Keplr uses the last.
/// <reference types="vite/client" />
import type { Window as KeplrWindow } from "@keplr-wallet/types";
import { type DeployAppOptions, PurserError, resume, up, type UpCallbacks } from "purser";

import { describeChain } from "./chain.js";

const {
  VITE_CHAIN_ID: chainId = "manifest-ledger-testnet",
  VITE_RPC_URL: rpcUrl = "https://nodes.liftedinit.tech/manifest/testnet/rpc",
  VITE_REST_URL: restUrl = "https://nodes.liftedinit.tech/manifest/testnet/api",
} = import.meta.env;
const button = document.querySelector("#deploy") as HTMLButtonElement;
const outcome = document.querySelector("#outcome") as HTMLElement;
const log = document.querySelector("#log") as HTMLElement;

async function connect(): Promise<DeployAppOptions> {
  const { keplr } = window as KeplrWindow;
  if (!keplr) throw new Error("This page needs Keplr.");
  await keplr.experimentalSuggestChain(describeChain(chainId, rpcUrl, restUrl));
  await keplr.enable(chainId);
  // Otherwise Keplr puts a fee of its own in the place of the one that the plan showed.
  const direct = keplr.getOfflineSigner(chainId, { preferNoSetFee: true, preferNoSetMemo: true });
  return {
    network: { chainId, rpcUrl },
    allowLoopback: chainId.startsWith("purser-sandbox-"),
    signer: {
      getAccounts: () => direct.getAccounts(),
      signDirect: (address, document) => direct.signDirect(address, document),
      signArbitrary: (address, data) => keplr.signArbitrary(chainId, address, data),
    },
  };
}

const callbacks: UpCallbacks = {
  onPlan: async (plan) => (confirm(`${plan.text}\n\n${plan.recap}`) ? "confirm" : "cancel"),
  onProgress: (event) => log.append(`${event.kind}\n`),
  onComplete: ({ leaseUuid, urls }) => (outcome.textContent = `Lease ${leaseUuid} runs at ${urls.join(", ")}`),
};

async function attempt(work: (options: DeployAppOptions) => Promise<unknown>): Promise<void> {
  button.disabled = true;
  try {
    await work(await connect());
  } catch (error) {
    outcome.textContent = error instanceof PurserError ? `${error.message}\n${error.hint ?? ""}` : String(error);
  } finally {
    button.disabled = false;
  }
}

const spec = { name: "hello", image: "nginxinc/nginx-unprivileged:1.27", port: 8080, size: "docker-nano" };
button.onclick = () => attempt((options) => up(spec, callbacks, options));

// A tab that was closed after paying has left its work in the journal.
void attempt(async (options) => {
  for (const { error } of await resume(callbacks, options)) {
    if (error) throw error;
  }
});
