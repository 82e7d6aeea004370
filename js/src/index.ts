import { call } from "./call.js";
import type {
  CloseLeaseArgs,
  CloseLeaseCallbacks,
  CloseLeaseOptions,
  CloseLeaseResult,
  DeployAppCallbacks,
  DeployAppOptions,
  DeployResult,
  ManageDomainArgs,
  ManageDomainCallbacks,
  ManageDomainOptions,
  ManageDomainResult,
  Resumed,
  TroubleshootArgs,
  TroubleshootCallbacks,
  TroubleshootOptions,
  TroubleshootReport,
  UpResult,
} from "./types.js";
import type { AppDeploySpec } from "./spec.js";

export { type DenomLookup, type DenomMap, loadChainDenomMap } from "./denoms.js";
export { type ErrorCode, type ErrorDetails, PurserError, type Reconciliation } from "./errors.js";
export type { Journal, JournalEntry, JournalScope, Unlock } from "./journal.js";
export { loadWasm } from "./module.js";
export { type RetryConfig, type RetryOptions, withRetry } from "./retry.js";
export type { AppDeploySpec, ContainerFields, ServiceSpec } from "./spec.js";
export type * from "./types.js";
export type { DirectSigner, SignDoc, Signer, StdSignature, WalletProvider } from "./wallet.js";

/** Creates a lease for a spec and starts its app. Calling it again after an interruption finishes the same lease. */
export function deployApp(
  spec: AppDeploySpec,
  callbacks: DeployAppCallbacks,
  options: DeployAppOptions,
): Promise<DeployResult> {
  return call("deployApp", spec, callbacks, options);
}

/** Makes the app of this name run as the spec says: creates it, updates it, replaces it or leaves it alone. */
export function up(
  spec: AppDeploySpec & { name: string },
  callbacks: DeployAppCallbacks,
  options: DeployAppOptions,
): Promise<UpResult> {
  return call("up", spec, callbacks, options);
}

/** Finishes what the journal has open for this wallet, but for what another tab or process is working on. */
export function resume(
  callbacks: Pick<DeployAppCallbacks, "onProgress" | "onComplete" | "onFailure">,
  options: DeployAppOptions,
): Promise<Resumed[]> {
  return call("resume", null, callbacks, options);
}

/** Sets, clears or looks up a custom domain, and checks a change on the chain. */
export function manageDomain(
  args: ManageDomainArgs,
  callbacks: ManageDomainCallbacks,
  options: ManageDomainOptions,
): Promise<ManageDomainResult> {
  return call("manageDomain", args, callbacks, options);
}

/** Says whether an app runs, and if not, why. It sends no transaction. */
export function troubleshootDeployment(
  args: TroubleshootArgs,
  callbacks: TroubleshootCallbacks,
  options: TroubleshootOptions,
): Promise<TroubleshootReport> {
  return call("troubleshootDeployment", args, callbacks, options);
}

/** Closes an active lease or cancels a pending one. This destroys its data. */
export function closeLease(
  args: CloseLeaseArgs,
  callbacks: CloseLeaseCallbacks,
  options: CloseLeaseOptions,
): Promise<CloseLeaseResult> {
  return call("closeLease", args, callbacks, options);
}
