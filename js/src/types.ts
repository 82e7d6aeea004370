// Options and callbacks, and the Rust types under the names that the Manifest TypeScript packages gave them.
import type { DenomMap } from "./denoms.js";
import type * as Rust from "./generated/types.js";
import type { Journal } from "./journal.js";
import type { Limits } from "./limits.js";
import type { SizedSpec } from "./spec.js";
import type { Signer, WalletProvider } from "./wallet.js";

export type {
  Block as DeploymentPlanBlock,
  CloseResult as CloseLeaseResult,
  Coin,
  DeployResult,
  DomainArgs as ManageDomainArgs,
  DomainResult as ManageDomainResult,
  Fee as FeeEstimate,
  Finding,
  LeaseState as LeaseStateName,
  PartialFailure,
  Plan as FullPlan,
  PlannedItem as PlannedLeaseItem,
  Prompt,
  Readiness,
  Recovery as RecoveryOptionId,
  RecoveryOption,
  Report as FullTroubleshootReport,
  Resumed,
  Risk,
  RiskKind,
  Sku as SkuCandidate,
  SuggestedAction as ReadinessAction,
  Summary as SpecSummary,
} from "./generated/types.js";

/** A version of Fred. `pr240` is another name for `v0.14`, and the one that plans give. */
export type FredPolicy = Rust.FredPolicy | "v0.14";

/** A chain, and what to pay it for gas. */
export interface NetworkSettings {
  chainId: string;
  /** A node's CometBFT JSON-RPC address: `https`, or `http` on this machine. */
  rpcUrl: string;
  /** Such as `1.05umfx`. By default a public network's prices, or else the node's minimum. */
  gasPrice?: string | undefined;
  /** At least 1; 1.5 by default. */
  gasMultiplier?: number | undefined;
  /** 50,000,000 by default; -1 for no limit. */
  maxGas?: number | undefined;
  /** `manifest` by default. */
  addressPrefix?: string | undefined;
}

/** The client of the Manifest TypeScript packages. Only its settings and its wallet are used. */
export interface CosmosClientManager {
  getConfig(): Omit<NetworkSettings, "rpcUrl"> & { rpcUrl?: string | undefined };
  getAddress(): Promise<string>;
  disconnect(): void;
}

/** What all of those packages' options share. */
export interface AgentCoreRuntime {
  clientManager: CosmosClientManager;
  fetchFn?: typeof globalThis.fetch | undefined;
}

/** What every function takes. */
export interface FlowOptions {
  /** Required, unless there is a `clientManager`. */
  network?: "mainnet" | "testnet" | NetworkSettings | undefined;
  /** Stands in for `network` and `walletProvider`. */
  clientManager?: CosmosClientManager | undefined;
  /** Without one, only the chain can be read. */
  signer?: Signer | undefined;
  /** Stands in for `signer`, or gives it the `signArbitrary` that it lacks. */
  walletProvider?: WalletProvider | undefined;
  /** Acts as an account, in place of a `signer`: the text that `purser account key` prints. */
  accountKey?: string | undefined;
  /** Stops the call. After a broadcast, the operation is left to be resumed. */
  signal?: AbortSignal | undefined;
  /** Limits the whole call, prompts included: 1 to 2,147,483,647 ms. */
  timeout?: number | undefined;
  /** Makes every request, and must repeat none and follow no redirect. In Node.js it replaces the guarded fetch. */
  fetchFn?: typeof globalThis.fetch | undefined;
  /** Admits providers on this machine, such as the sandbox's. */
  allowLoopback?: boolean | undefined;
  /**
   * Node.js only: a local folder of its own, whose mode is set to 0700. It gets the journal, in place of the default
   * one, and a copy of each manifest with its variables' values unencrypted.
   */
  dataDir?: string | undefined;
  /** Takes the place of the default journal. With `"memory"`, a crash leaves no record of what was paid for. */
  journal?: Journal | "memory" | undefined;
  /**
   * The risks to accept when the callback that would be asked is absent. Any other risk then fails the call with
   * `OPERATION_CANCELLED` and `details.approval_needed`.
   */
  acceptRisks?: readonly Rust.RiskKind[] | undefined;
  /** The most that may be spent, whoever approves it. It binds only this call, which fails with `LIMIT_EXCEEDED`. */
  limits?: Limits | undefined;
  /** Whether a plan asks each image's registry about it. It does by default in Node.js, and cannot in a page. */
  imageCheck?: boolean | undefined;
  /** The names or ids of this network's sizes that are known to have disk. */
  sizesWithDisk?: readonly string[] | undefined;
  denomMap?: DenomMap | undefined;
  /** Node.js only: a file for `loadChainDenomMap`. `denomMap` wins over it. */
  chainDataFile?: string | undefined;
}

export interface OperationOptions extends FlowOptions {
  /** The providers' version: one for all, or one for each provider URL. By default each provider's health tells. */
  fredCompatibility?: FredPolicy | Readonly<Record<string, FredPolicy>> | undefined;
  /** How long to wait for the app to start; ten minutes by default. */
  waitForReadyTimeoutMs?: number | undefined;
  /**
   * Node.js only: a public repository, such as `ghcr.io/me/shop`, for the derived images that backups need. Docker or
   * Podman builds and pushes them.
   */
  registry?: string | undefined;
}

export interface DeployAppOptions extends OperationOptions {
  /** Credit to buy with the lease, such as `5PWR`. It cannot be refunded. */
  fund?: string | undefined;
}

export type ManageDomainOptions = FlowOptions;
export type TroubleshootOptions = FlowOptions;
export type CloseLeaseOptions = FlowOptions;

export interface TroubleshootArgs {
  leaseUuid: string;
}

export interface CloseLeaseArgs {
  leaseUuid: string;
}

/** An answer that leads to a new plan. */
export type PlanEdit =
  | { kind: "edit_env"; service?: string | undefined; env: Record<string, string> }
  | { kind: "replace_spec"; spec: SizedSpec }
  | { kind: "fund"; amounts: readonly Rust.Coin[] };

/** `onFailure` only ever gets the first kind. */
export type FailureEnvelope = Rust.PartialFailure | { outcome: "failed"; reason: string };

export interface RecoveryChoice {
  id: Rust.Recovery;
}

// Answers are typed as promises alone: were a plain value allowed too, TypeScript would refuse `async () => "yes"`.
interface Callbacks<Result> {
  /** Has the last word before anything is sent. If absent: yes, but for a risk or a purchase that nobody approved. */
  onConfirm?: ((prompt: Rust.Prompt) => Promise<"yes" | "no">) | undefined;
  /** Gives a credential that the app's backups need and the app does not have yet, such as `AWS_ACCESS_KEY_ID`. */
  onSecret?: ((name: string) => Promise<string | undefined>) | undefined;
  /** Only observes: what it throws is logged and ignored. */
  onProgress?: ((event: Rust.Progress) => void) | undefined;
  /** Only observes. */
  onComplete?: ((result: Result) => void) | undefined;
}

/** For `up`, `plan` and `deployApp`. */
export interface UpCallbacks extends Callbacks<Rust.DeployResult> {
  /** Confirming accepts the plan's `risks` and buys its `funding`. If absent, `acceptRisks` and `fund` must cover them. */
  onPlan?: ((plan: Rust.Plan) => Promise<PlanEdit | "confirm" | "cancel">) | undefined;
  /** Chooses among SKUs of one name. If absent, the deploy fails with `SKU_AMBIGUOUS`. */
  onResolveSku?: ((candidates: Rust.Sku[]) => Promise<{ skuUuid: string; providerUuid: string }>) | undefined;
  /** Chooses what to do with a paid lease whose app did not start. Without a choice it is left to be resumed. */
  onFailure?:
    ((failure: Rust.PartialFailure, options: Rust.RecoveryOption[]) => Promise<RecoveryChoice | undefined>) | undefined;
}

/** For an operation that makes no plan. One that only reads asks nothing. */
export type OperationCallbacks = Omit<Callbacks<never>, "onComplete">;

/** What `resume` finishes was approved before, so it asks only about a recovery. */
export type ResumeCallbacks = Pick<UpCallbacks, "onProgress" | "onComplete" | "onFailure">;

/** For `manageDomain`, `troubleshootDeployment` and `closeLease`. */
export interface FlowCallbacks<Result> extends Callbacks<Result> {
  /** Only observes a failed read or verification. */
  onFailure?: ((failure: Rust.Failure) => void) | undefined;
}
