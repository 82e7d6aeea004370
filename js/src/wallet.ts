import { describe, invalid, PurserError } from "./errors.js";

export interface SignDoc {
  bodyBytes: Uint8Array;
  authInfoBytes: Uint8Array;
  chainId: string;
  accountNumber: bigint;
}

export interface StdSignature {
  /** The 64 bytes of `r` and `s`, in base64. */
  readonly signature: string;
}

/** The `OfflineDirectSigner` of CosmJS. */
export interface DirectSigner {
  getAccounts(): Promise<readonly { readonly address: string; readonly pubkey: Uint8Array }[]>;
  /**
   * It may change the fee, even to more than the plan showed, and the memo. Any other change fails the call with
   * `WALLET_CONNECTION_FAILED`. A transaction expires after about a minute, and the wallet is then asked again for free.
   */
  signDirect(
    address: string,
    document: SignDoc,
  ): Promise<{ readonly signed: Pick<SignDoc, "bodyBytes" | "authInfoBytes">; readonly signature: StdSignature }>;
}

export interface Signer extends DirectSigner {
  /** Signs text as ADR-036 describes. A provider needs a new signature every 30 seconds, so a deploy asks for several. */
  signArbitrary?: ((address: string, data: string) => Promise<StdSignature>) | undefined;
}

/** The wallet of the Manifest TypeScript packages. Its signer must be a direct one. */
export interface WalletProvider {
  getAddress(): Promise<string>;
  getSigner(): Promise<Pick<DirectSigner, "getAccounts">>;
  signArbitrary?: Signer["signArbitrary"];
  /** purser calls neither. */
  connect?(): Promise<void>;
  disconnect?(): Promise<void>;
}

/** One call's wallet. It stays with the account that it first gave. */
export class Wallet {
  readonly #signer: DirectSigner;
  readonly #prover: Pick<Signer, "signArbitrary">;
  /** The address that a `walletProvider` has, and that the signer must have too. */
  readonly expected: string | undefined;
  #account: ReturnType<DirectSigner["getAccounts"]> | undefined;

  private constructor(signer: DirectSigner, prover: Pick<Signer, "signArbitrary">, expected: string | undefined) {
    this.#signer = signer;
    this.#prover = prover;
    this.expected = expected;
  }

  /** A flow that `needsTokens` would pay for a lease that it cannot start, were there no `signArbitrary`. */
  static async open(
    given: Signer | undefined,
    provider: WalletProvider | undefined,
    needsTokens: boolean,
  ): Promise<Wallet | undefined> {
    let signer: Partial<Signer> | undefined, expected;
    try {
      expected = await provider?.getAddress();
      signer = given ?? (await provider?.getSigner());
    } catch (cause) {
      const message = `the \`walletProvider\` failed: ${describe(cause)}`;
      throw new PurserError({ code: "WALLET_CONNECTION_FAILED", message }, cause);
    }
    if (!signer) return undefined;
    if (typeof signer.getAccounts !== "function" || typeof signer.signDirect !== "function") {
      throw invalid("the signer needs `getAccounts` and `signDirect`", "use a direct signer: Amino is not supported");
    }
    const prover = signer.signArbitrary || !provider ? signer : provider;
    if (needsTokens && (typeof prover.signArbitrary !== "function" || prover.signArbitrary.length > 2)) {
      throw invalid(
        "the signer needs `signArbitrary(address, data)`, or the provider would not take the app",
        "with Keplr, add `signArbitrary: (address, data) => keplr.signArbitrary(chainId, address, data)`",
      );
    }
    return new Wallet(signer as DirectSigner, prover, expected);
  }

  async account(): Promise<{ address: string; pubkey: Uint8Array }> {
    const accounts = await (this.#account ??= this.#signer.getAccounts());
    const account = accounts.find(({ address }) => address === this.expected) ?? accounts[0];
    if (!account) throw new Error("it has none");
    // A copy, since an extension's arrays may come from another realm.
    return { address: account.address, pubkey: Uint8Array.from(account.pubkey) };
  }

  async signDirect(document: SignDoc): Promise<Record<"bodyBytes" | "authInfoBytes" | "signature", Uint8Array>> {
    const { signed, signature } = await this.#signer.signDirect((await this.account()).address, document);
    const [bodyBytes, authInfoBytes] = [Uint8Array.from(signed.bodyBytes), Uint8Array.from(signed.authInfoBytes)];
    return { bodyBytes, authInfoBytes, signature: decode(signature) };
  }

  async signArbitrary(data: string): Promise<{ signature: Uint8Array }> {
    if (!this.#prover.signArbitrary) throw new Error("it has no `signArbitrary`");
    return { signature: decode(await this.#prover.signArbitrary((await this.account()).address, data)) };
  }
}

function decode({ signature }: StdSignature): Uint8Array {
  return Uint8Array.from(atob(signature), (character) => character.charCodeAt(0));
}
