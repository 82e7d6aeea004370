// The shapes of remote access. docs/reference/remote-protocol.md describes those that travel.

import type { Transport } from "../api.js";

export type Bytes = Uint8Array<ArrayBuffer>;
export type Scope = "watch" | "drive" | "approve";

export interface Problem {
  code: string;
  message: string;
}

export interface Agent {
  id: string;
  node: string;
  kind: string;
  online: boolean;
}

export interface Welcome {
  name: string;
  device: string;
  scope: Scope;
  allow_all: boolean;
  push_key: string;
  agents: Agent[];
}

export interface Link {
  relay: string;
  machine: string;
  machineKey: Bytes;
  secret: Bytes;
}

/** Neither the private key nor the shared one can be exported. */
export interface Keys {
  relay: string;
  machine: string;
  machineKey: Bytes;
  own: CryptoKeyPair;
  shared: CryptoKey;
}

/** What the browser stores for a machine. */
export interface Pairing extends Keys {
  pairedAt: number;
  welcome: Welcome;
}

export interface Presence extends Welcome {
  id: string;
  relay: string;
  online: boolean;
  /** Why it is not online, once an attempt has failed. */
  problem: Problem | null;
  revoked: boolean;
}

/** The paired machines, which the page reaches by itself or through `purser connect`. */
export interface Fleet {
  /** The most recently paired first. */
  machines(): Presence[];
  transportTo(id: string): Transport;
  forget(id: string): Promise<void>;
  /** Gives the machine's id. Only a page that holds its own keys has this. */
  pair?(link: Link, name: string): Promise<string>;
}

export interface Device {
  id: string;
  name: string;
  scope: Scope;
  paired_at: string;
  last_seen: string;
  connected: boolean;
}

export interface RequestHead {
  method: string;
  path: string;
  once?: string;
}
