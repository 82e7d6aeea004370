// The four functions of `@manifest-network/manifest-agent-core`, which keep its arguments and results.
import { call } from "./call.js";
import type {
  CloseLeaseArgs,
  CloseLeaseOptions,
  CloseLeaseResult,
  DeployAppOptions,
  DeployResult,
  FlowCallbacks,
  FullTroubleshootReport,
  ManageDomainArgs,
  ManageDomainOptions,
  ManageDomainResult,
  TroubleshootArgs,
  TroubleshootOptions,
  UpCallbacks,
} from "./types.js";
import type { SizedSpec } from "./spec.js";

/** Creates a lease for a spec and starts its app. Calling it again after an interruption finishes the same lease. */
export function deployApp(spec: SizedSpec, callbacks: UpCallbacks, options: DeployAppOptions): Promise<DeployResult> {
  return call({ name: "deployApp", changes: true, startsApp: true }, spec, callbacks, options);
}

/** Sets, clears or looks up a custom domain, and checks a change on the chain. */
export function manageDomain(
  args: ManageDomainArgs,
  callbacks: FlowCallbacks<ManageDomainResult>,
  options: ManageDomainOptions,
): Promise<ManageDomainResult> {
  const changes = Object(args).action !== "lookup";
  return call({ name: "manageDomain", changes, startsApp: false }, args, callbacks, options);
}

/** Says whether an app runs, and if not, why. It sends no transaction. */
export function troubleshootDeployment(
  args: TroubleshootArgs,
  callbacks: FlowCallbacks<FullTroubleshootReport>,
  options: TroubleshootOptions,
): Promise<FullTroubleshootReport> {
  return call({ name: "troubleshootDeployment", changes: false, startsApp: false }, args, callbacks, options);
}

/** Closes an active lease or cancels a pending one. This destroys its data. */
export function closeLease(
  args: CloseLeaseArgs,
  callbacks: FlowCallbacks<CloseLeaseResult>,
  options: CloseLeaseOptions,
): Promise<CloseLeaseResult> {
  return call({ name: "closeLease", changes: true, startsApp: false }, args, callbacks, options);
}
