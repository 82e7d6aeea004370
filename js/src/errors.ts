export type ErrorCode =
  | "INVALID_CONFIG"
  | "SKU_AMBIGUOUS"
  | "QUERY_FAILED"
  | "RPC_CONNECTION_FAILED"
  | "SIMULATION_FAILED"
  | "GAS_LIMIT_EXCEEDED"
  | "WALLET_NOT_CONNECTED"
  | "WALLET_CONNECTION_FAILED"
  | "JOURNAL_FAILED"
  | "OPERATION_CANCELLED"
  | "TX_FAILED"
  | "DEPLOY_READINESS_UNCONFIRMED"
  // Later releases may add codes.
  | (string & {});

/** Why a teardown's transaction failed, kept beside whatever the lease's state then turned out to be. */
export interface Reconciliation {
  readonly errorCode?: ErrorCode;
  /** Its absence proves nothing. */
  readonly sent?: boolean;
  readonly transactionHash?: string;
  readonly transactionCode?: number;
  readonly transactionHeight?: string;
  readonly transactionConfirmed?: boolean;
  /** The original error, which `JSON.stringify` leaves out. */
  readonly error: PurserError;
}

/** The facts of a failure, with secrets hidden. These keys say what was paid for. */
export interface ErrorDetails {
  /** The lease that the flow created or acted on. */
  lease_uuid?: string;
  /** Present if an operation is left open: `resume` finishes it. */
  operation_id?: string;
  /** Whether a lease was created although the flow failed. */
  partial?: boolean;
  /** Whether a transaction that counts, or may yet count, was sent. Its absence proves nothing. */
  sent?: boolean;
  reconciliation?: Reconciliation;
  [key: string]: unknown;
}

export interface ErrorParts {
  code: ErrorCode;
  message: string;
  details?: ErrorDetails;
  hint?: string | null;
  retryable?: boolean;
}

/** How every flow fails. */
export class PurserError extends Error {
  readonly code: ErrorCode;
  readonly details: ErrorDetails;
  /** What to do next, if that is known. */
  readonly hint: string | undefined;
  /** Whether the same call again is safe and may help. Any sign of a payment is a veto. */
  readonly retryable: boolean;

  constructor({ code, message, details = {}, hint, retryable = false }: ErrorParts, cause?: unknown) {
    super(message, cause === undefined ? {} : { cause });
    this.name = "PurserError";
    this.code = code;
    this.details = details;
    this.hint = hint ?? undefined;
    this.retryable = retryable;
  }

  toJSON(): { code: ErrorCode; message: string; details: ErrorDetails } {
    return { code: this.code, message: this.message, details: this.details };
  }
}

export function invalid(message: string, hint?: string, cause?: unknown): PurserError {
  return new PurserError({ code: "INVALID_CONFIG", message, hint: hint ?? null }, cause);
}

export interface Link {
  name?: unknown;
  code?: unknown;
  message?: unknown;
  cause?: unknown;
  details?: ErrorDetails;
}

/** What was thrown and its causes, outermost first. */
export function causes(thrown: unknown): Link[] {
  const chain: Link[] = [];
  for (let link = thrown; typeof link === "object" && link !== null && !chain.includes(link);) {
    chain.push(link);
    // Node.js reports a host with several addresses as an AggregateError, with no message of its own.
    link = link instanceof AggregateError ? (link.cause ?? link.errors[0]) : (link as Link).cause;
  }
  return chain;
}

/** The words of the innermost cause, which says the most. */
export function describe(thrown: unknown): string {
  const messages = [thrown, ...causes(thrown).map(({ message }) => message)];
  return messages.findLast((text): text is string => typeof text === "string" && text !== "") ?? "no reason was given";
}
