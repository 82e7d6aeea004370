import type { Journal } from "./journal.js";

/** What differs between Node.js and everywhere else. `#platform` in package.json picks one when bundling. */
export interface Platform {
  wasm(): Promise<BufferSource | Response>;
  fetch(allowLoopback: boolean): typeof globalThis.fetch;
  /** Whether image registries answer requests from here. They refuse a page's, by CORS. */
  reachesRegistries: boolean;
  /** The durable journal for a call that names none, if this place can keep one. */
  defaultJournal(): Journal | undefined;
  /** Absent where there is no file system. */
  files?: Files;
  /** Absent where no program can be run. */
  restic?: (run: ResticRun, signal: AbortSignal) => Promise<ResticOutput>;
  /** Builds and pushes an image. Absent where no program can be run. */
  deriveImage?: (derivation: Derivation, signal: AbortSignal) => Promise<void>;
}

export interface Derivation {
  /** It copies nothing from a context. */
  dockerfile: string;
  repository: string;
  /** The repository with the image's tag. */
  name: string;
}

export interface ResticRun {
  arguments: string[];
  variables: [string, string][];
  /** The variables that must name a file, each with that file's text, which is secret. */
  keyFiles: [variable: string, text: string][];
  /** Whether it reads a whole snapshot. It then has no time limit, and its output is thrown away. */
  readsData: boolean;
}

export interface ResticOutput {
  /** `null` if it was ended. */
  status: number | null;
  output: Uint8Array;
  errors: string;
}

export interface Files {
  readText(path: string, maxBytes: number): Promise<string>;
  dataFolder(path: string): DataFolder;
}

export interface DataFolder {
  journal: Journal;
  /** Answers with the file's path. */
  saveManifest(leaseUuid: string, text: string): Promise<string>;
  /** Fails if there is no copy. */
  loadManifest(leaseUuid: string): Promise<string>;
}
