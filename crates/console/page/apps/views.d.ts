// The documents of `GET /views/...`, which crates/bridge/src/views writes.

export interface Network {
  kind: "mainnet" | "testnet" | "sandbox" | "other";
  chainId: string;
  containers: "simulated" | "local" | "unknown" | null;
}

/** What every view has. A view's own keys are absent until the chain has first been read. */
export interface View {
  network?: Network;
  account?: string | null;
  /** Of the account that the service acts as, if that is not the wallet itself. */
  accountName?: string | null;
  /** Why the latest reading failed. The rest is then from the one before. */
  problem: string | null;
  /** The chain's, at that reading. */
  time?: string;
}

export interface WaitingPlan {
  id: string;
  title: string;
  client: string;
  folder: string;
  chainId: string;
  /** Absent if the wallet was locked. */
  address?: string;
  /** The account's name, if it is not for the wallet itself. */
  account?: string;
  expiresAt: string;
  /** Whether somebody is being asked about it now. */
  isOpen: boolean;
}

export interface WaitingView {
  plans: WaitingPlan[];
  problem: string | null;
}

export type Phase = "pending" | "unasked" | "unknown" | "changing" | "running" | "down" | "ended" | "lost";

export interface Backup {
  state: "good" | "awaited" | "late" | "failed" | "unknown";
  repository?: string;
  lastGood?: string;
  reason?: string;
}

export interface App {
  name: string | null;
  leaseUuid: string;
  providerUuid: string;
  phase: Phase;
  status: string;
  checkedAt: string | null;
  createdAt: string;
  endedAt: string | null;
  successor: string | null;
  /** Whether another open lease has its name. */
  hasTwin: boolean;
  urls: string[];
  databaseUrls?: string[];
  ports: { service: string; port: string; address: string }[];
  services: { name: string; size: string; replicas: number; domain: string | null }[];
  monthly: string;
  costSoFar: string | null;
  failuresLeft?: number;
  closesAtNextFailure: boolean;
  warnings: string[];
  unknownBecause?: string;
  rescue?: Rescue;
  /** Null if it has none, and absent until that has been asked. */
  backup?: Backup | null;
}

export type Rescue = "restart" | "restore";

export interface Credit {
  symbol: string;
  left: string;
  monthly: string;
  runwaySeconds: number | null;
  runway: string | null;
}

export interface ListView extends View {
  apps?: App[];
  credit?: Credit[];
  interrupted?: string[];
}

/** An operation's result. It has neither its keys nor a problem until it has first been read. */
export type Part<Keys> = Partial<Keys> & { problem: string | null };

export interface Finding {
  topic: string;
  severity: "note" | "warning" | "error";
  message: string;
  remedy?: string;
}

export interface Difference {
  sign: "added" | "changed" | "removed";
  service: string | null;
  subject: string;
  key: string | null;
  before: string | null;
  after: string | null;
}

export interface Release {
  number: number;
  createdAt: string | null;
  outcome: "deploying" | "active" | "superseded" | "failed" | "unknown";
  images: Record<string, string>;
  differences: Difference[] | null;
  failure: string | null;
}

export interface Snapshot {
  id: string;
  service: string;
  takenAt: string;
  kind: "live" | "cold";
  /** Present if it was asked for. */
  tag?: string;
  bytes?: number;
}

export interface AppView extends View {
  /** Null if the wallet has no such lease. */
  app?: App | null;
  doctor?: Part<{ findings: Finding[]; rescue: Rescue | null }>;
  releases?: Part<{ releases: Release[] }>;
  list_secrets?: Part<{ secrets: { name: string; services: string[] }[] }>;
  list_backups?: Part<{ snapshots: Snapshot[] }>;
}

export interface LogsView extends View {
  logs?: Part<{ logs: Record<string, string> }> | null;
}

export interface Template {
  template: string;
  title: string;
  summary: string;
  images: string[];
  firstStep: string;
  hasRunInContainers: boolean;
}

export interface Size {
  argument: string;
  name: string;
  price: string;
  hasDisk: boolean | null;
}

export interface Project {
  file: string;
  name: string | null;
  blockers: string[];
}

export interface NewView extends View {
  folder?: string;
  project?: Project | null;
  templates?: Template[];
  sizes?: Size[] | null;
  namesInUse?: string[];
}

/** One of the three screens. */
export interface Screen<Shown extends View> {
  element: HTMLElement;
  /** The view that it shows. */
  path: string;
  title: string;
  /** Gives whether something is still being read, so that the view is worth asking for again soon. */
  show(view: Shown): boolean;
  leave?(): void;
}
