// Keplr does not come with Manifest's chains, so a page must describe the one that it uses.
import type { ChainInfo } from "@keplr-wallet/types";

const MFX = { coinDenom: "MFX", coinMinimalDenom: "umfx", coinDecimals: 6 };
const PWR = {
  coinDenom: "PWR",
  coinMinimalDenom: "factory/manifest1afk9zr2hn2jsac63h4hm60vl9z3e5u69gndzf7c99cqge3vzwjzsfmy9qj/upwr",
  coinDecimals: 6,
};

export function describeChain(chainId: string, rpc: string, rest: string): ChainInfo {
  return {
    chainId,
    chainName: chainId,
    rpc,
    rest,
    bip44: { coinType: 118 },
    bech32Config: {
      bech32PrefixAccAddr: "manifest",
      bech32PrefixAccPub: "manifestpub",
      bech32PrefixValAddr: "manifestvaloper",
      bech32PrefixValPub: "manifestvaloperpub",
      bech32PrefixConsAddr: "manifestvalcons",
      bech32PrefixConsPub: "manifestvalconspub",
    },
    currencies: [MFX, PWR],
    feeCurrencies: [
      { ...MFX, gasPriceStep: { low: 1.05, average: 1.1, high: 3 } },
      { ...PWR, gasPriceStep: { low: 0.4, average: 0.5, high: 1 } },
    ],
  };
}
