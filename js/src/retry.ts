import { causes, invalid, type Link, PurserError } from "./errors.js";
import { faultOf } from "./http.js";

export interface RetryConfig {
  /** 3 by default. */
  readonly maxRetries?: number | undefined;
  /** The first pause, which then doubles: 1,000 by default. */
  readonly baseDelayMs?: number | undefined;
  /** 10,000 by default. */
  readonly maxDelayMs?: number | undefined;
}

export interface RetryOptions {
  /** Prevents further attempts, and cuts a pause short. The call then fails with the signal's reason. */
  signal?: AbortSignal | undefined;
  config?: RetryConfig | undefined;
  /** Accepted for compatibility, and not used. */
  operationName?: string | undefined;
  onRetry?: ((error: unknown, attempt: number, delayMs: number) => void) | undefined;
}

/**
 * Repeats an operation while it fails in passing, with no sign of a payment among the error's causes.
 * The flows already repeat their own reads, so this is for a host's own calls.
 */
export async function withRetry<T>(operation: () => Promise<T>, options: RetryOptions = {}): Promise<T> {
  const { signal, onRetry } = options;
  const { maxRetries = 3, baseDelayMs = 1000, maxDelayMs = 10_000 } = options.config ?? {};
  if (![maxRetries, baseDelayMs, maxDelayMs].every((value) => Number.isFinite(value) && value >= 0 && value <= 1e9)) {
    throw invalid("`maxRetries`, `baseDelayMs` and `maxDelayMs` must be numbers from 0 to 1e9");
  }
  for (let attempt = 1; ; attempt++) {
    signal?.throwIfAborted();
    try {
      return await operation();
    } catch (error) {
      if (attempt > maxRetries || !isRetryable(error)) throw error;
      signal?.throwIfAborted();
      const delay = Math.floor(Math.min(baseDelayMs * 2 ** (attempt - 1), maxDelayMs) * (0.75 + Math.random() / 2));
      onRetry?.(error, attempt, delay);
      await pause(delay, signal);
    }
  }
}

function isRetryable(error: unknown): boolean {
  const verdicts = causes(error).map(judge);
  return !verdicts.includes(false) && verdicts.includes(true);
}

const READS = ["QUERY_FAILED", "RPC_CONNECTION_FAILED", "SIMULATION_FAILED"];

/** `false` is a veto, and `undefined` leaves it to the other causes. */
function judge(link: Link): boolean | undefined {
  if (link instanceof PurserError) return link.retryable;
  // The Manifest TypeScript packages' errors have the same codes and details, but not the core's verdict.
  const { sent, partial, grpcCode, httpStatus, transportCode } = link.details ?? {};
  if (sent === true || partial === true || link.name === "AbortError") return false;
  const isCoded = link.name === "ManifestMCPError" || link.details !== undefined;
  if (isCoded && !READS.includes(link.code as string)) return false;
  if (typeof grpcCode === "number") return [4, 8, 14].includes(grpcCode);
  if (typeof httpStatus === "number") {
    return httpStatus >= 500 || httpStatus === 429 || (httpStatus === 408 && link.code === "QUERY_FAILED");
  }
  const fault = faultOf({ name: link.name, message: link.message, code: transportCode ?? link.code });
  return fault === "EOTHER" ? undefined : ["ECONNREFUSED", "ECONNRESET", "ETIMEDOUT"].includes(fault);
}

function pause(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : milliseconds);
    signal?.addEventListener("abort", end);
  });
}
