import { makeSignDoc, Secp256k1HdWallet } from "@cosmjs/amino";
import { DirectSecp256k1HdWallet } from "@cosmjs/proto-signing";
import type { Signer } from "purser";

/** A CosmJS wallet, with the `signArbitrary` (ADR-036) that CosmJS leaves out. */
export async function signerFromMnemonic(mnemonic: string): Promise<Signer> {
  const direct = await DirectSecp256k1HdWallet.fromMnemonic(mnemonic, { prefix: "manifest" });
  const amino = await Secp256k1HdWallet.fromMnemonic(mnemonic, { prefix: "manifest" });
  return {
    getAccounts: () => direct.getAccounts(),
    signDirect: (address, document) => direct.signDirect(address, document),
    async signArbitrary(address, data) {
      const message = {
        type: "sign/MsgSignData",
        value: { signer: address, data: Buffer.from(data).toString("base64") },
      };
      const document = makeSignDoc([message], { gas: "0", amount: [] }, "", "", 0, 0);
      return (await amino.signAmino(address, document)).signature;
    },
  };
}
