// The core keeps a spec as the JSON that it was given, so there is no Rust type to make these from.

type CarriedFile = { folder: true } | (({ content: string } | { base64: string }) & { mode?: string; secret?: boolean });

interface InlineJob {
  name: string;
  command?: readonly string[];
  args?: readonly string[];
  env?: Readonly<Record<string, string>>;
  working_dir?: string;
  attempts?: number;
}

/** What a container may set, in either form of spec. */
export interface ContainerFields {
  image: string;
  replicas?: number | undefined;
  env?: Readonly<Record<string, string>> | undefined;
  labels?: Readonly<Record<string, string>> | undefined;
  command?: readonly string[] | undefined;
  args?: readonly string[] | undefined;
  user?: string | undefined;
  init?: boolean | undefined;
  tmpfs?: readonly string[] | undefined;
  /** Paths that the service expects to persist. */
  volumes?: readonly string[] | undefined;
  /** Ports for the other services only, such as `"5432"`. */
  expose?: readonly string[] | undefined;
  /** Files and folders that the manifest carries, by their paths in the container. */
  files?: Readonly<Record<string, CarriedFile>> | undefined;
  working_dir?: string | undefined;
  /** Makes the service a job, which runs to its end at each release. */
  job?: { attempts?: number } | undefined;
  /** Jobs that run in its container first. */
  jobs?: readonly InlineJob[] | undefined;
  /** Whether its program is started again when it dies. */
  supervise?: boolean | undefined;
  stop_grace_period?: string | undefined;
  depends_on?: Readonly<Record<string, { condition: string }>> | undefined;
  health_check?:
    | { test: readonly string[]; interval?: string; timeout?: string; retries?: number; start_period?: string }
    | undefined;
}

/** Public ports, by keys such as `80/tcp`. */
type Ports = Readonly<Record<string, { ingress?: boolean }>>;

/** One service of a stack. */
export interface ServiceSpec extends ContainerFields {
  /** Its own SKU's name or id. */
  size?: string | undefined;
  ports?: Ports | undefined;
}

interface AppFields {
  name?: string | undefined;
  skuUuid?: string | undefined;
  providerUuid?: string | undefined;
  storage?: string | undefined;
  customDomain?: string | undefined;
  /** Where snapshots of the app's data go. `credentials` names secrets of the app, such as `AWS_ACCESS_KEY_ID`. */
  backup?: { repository: string; credentials?: readonly string[]; every?: string; keep?: number } | undefined;
}

interface FlatFields extends AppFields, ContainerFields {
  /** A SKU's name or id. */
  size?: string | undefined;
  services?: undefined;
}

type FlatSpec = FlatFields & ({ port: number; ports?: undefined } | { ports: Ports; port?: undefined });

interface StackSpec extends AppFields {
  /** A SKU's name or id, for each service that has none of its own. */
  size?: string | undefined;
  services: Readonly<Record<string, ServiceSpec>>;
  /** The service that `customDomain` leads to. */
  serviceName?: string | undefined;
  image?: undefined;
}

/** One image and port, or a stack of named services. */
export type AppSpec = FlatSpec | StackSpec | AppDeploySpec;

/** A spec for `deployApp`, which has no default size. */
export type SizedSpec = (FlatSpec & { size: string }) | StackSpec | AppDeploySpec;

type Writable<T> = T extends object ? { -readonly [Key in keyof T]: Writable<T[Key]> } : T;

/** A service as the Manifest TypeScript packages type it: one that a program may change. */
export type ServiceConfig = Writable<ServiceSpec>;

/** A spec as they type it, which a program may fill in step by step. It needs `image` and `port`, or `services`. */
export interface AppDeploySpec extends AppFields, Partial<Omit<ServiceConfig, "size">> {
  size: string;
  port?: number | undefined;
  services?: Record<string, ServiceConfig> | undefined;
  serviceName?: string | undefined;
}
