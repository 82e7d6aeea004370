// The types of `@manifest-network/manifest-agent-core` to which purser adds keys. Under these names the added keys are
// optional, since that package's users make such values in their tests and hand them to their own callbacks. The
// functions always give every key, so a callback that is written in the call sees them all.
import type * as Rust from "./generated/types.js";
import type { FailureEnvelope, FlowCallbacks, UpCallbacks } from "./types.js";

type Requiring<Full, Key extends keyof Full> = Pick<Full, Key> & Partial<Omit<Full, Key>>;
type Polling = Extract<Rust.Progress, { kind: "polling_for_readiness" }>;
type Answer<Name extends keyof UpCallbacks> = ReturnType<NonNullable<UpCallbacks[Name]>>;

/** A `FullPlan` of which only that package's keys are required. */
export interface Plan extends Requiring<Omit<Rust.Plan, "fees">, "summary" | "readiness" | "leaseItems"> {
  fees: PlanFees;
}

export interface PlanFees extends Requiring<Omit<Rust.Fees, "setDomain">, "createLease"> {
  setDomain?: Rust.Fee | Rust.UnestimatedFee;
}

/** A `FullTroubleshootReport` of which only `markdown` is required. */
export type TroubleshootReport = Requiring<Rust.Report, "markdown">;

export type ProgressEvent =
  | Exclude<Rust.Progress, Polling>
  | Requiring<Polling, "kind" | "leaseUuid" | "attempt" | "elapsedMs">;

interface SharedCallbacks {
  onConfirm?: ((prompt: Requiring<Rust.Prompt, "text">) => Answer<"onConfirm">) | undefined;
  onProgress?: ((event: ProgressEvent) => void) | undefined;
}

/** `UpCallbacks` that can be called with that package's values. */
export interface DeployAppCallbacks extends SharedCallbacks, Pick<UpCallbacks, "onResolveSku" | "onComplete"> {
  onPlan?: ((plan: Plan) => Answer<"onPlan">) | undefined;
  // As a method's, its first parameter may be annotated as either kind of failure.
  onFailure?: { ask(failure: FailureEnvelope, options: Rust.RecoveryOption[]): Answer<"onFailure"> }["ask"] | undefined;
}

interface OtherCallbacks<Result> extends SharedCallbacks, Omit<FlowCallbacks<Result>, keyof SharedCallbacks> {}

export type ManageDomainCallbacks = OtherCallbacks<Rust.DomainResult>;
export type TroubleshootCallbacks = OtherCallbacks<TroubleshootReport>;
export type CloseLeaseCallbacks = OtherCallbacks<Rust.CloseResult>;
