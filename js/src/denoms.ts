import { describe } from "./errors.js";
import { files } from "./files.js";
import { tokenSymbols } from "./generated/purser.js";
import { loadWasm } from "./module.js";

export interface DenomLookup {
  symbol: string;
  /** Always taken as 6. */
  exponent: number;
}

/** The symbols of denoms, such as `MFX` for `umfx`. */
export interface DenomMap {
  lookup(denom: string): DenomLookup | null;
  /** The chain data file's JSON, or `null`. */
  raw: unknown;
}

const MAX_BYTES = 1 << 20;

/**
 * Node.js only: reads a file like `{"feeTokens": [{"denom": "umfx", "symbol": "MFX"}]}`.
 * Names only change how amounts are shown, so a file that cannot be used gives a warning and an empty map.
 */
export async function loadChainDenomMap(path?: string): Promise<DenomMap> {
  const empty = { lookup: () => null, raw: null };
  if (!path) return empty;
  const disk = files("reading a chain data file", "pass a `denomMap` of your own");
  await loadWasm();
  try {
    const text = await disk.readText(path, MAX_BYTES);
    const symbols = new Map(Object.entries<string>(JSON.parse(tokenSymbols(text))));
    const lookup = (denom: string) => {
      const symbol = symbols.get(denom);
      return symbol === undefined ? null : { symbol, exponent: 6 };
    };
    return { lookup, raw: JSON.parse(text) };
  } catch (error) {
    console.warn(`purser: no token names were read from ${JSON.stringify(path)}: ${describe(error)}`);
    return empty;
  }
}

/** The denoms that a map's file lists. */
export function listedDenoms(map: DenomMap | undefined): unknown[] {
  const tokens = (map?.raw as { feeTokens?: unknown } | null | undefined)?.feeTokens;
  return Array.isArray(tokens) ? tokens.map((token: { denom?: unknown } | null) => token?.denom) : [];
}
