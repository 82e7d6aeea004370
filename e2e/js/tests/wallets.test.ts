import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";

import { DirectSecp256k1HdWallet } from "@cosmjs/proto-signing";
import { AuthInfo, TxBody, TxRaw } from "cosmjs-types/cosmos/tx/v1beta1/tx";
import { closeLease, deployApp, type Journal, type JournalEntry, type Signer, type WalletProvider } from "purser";

import { broadcastIn, failure, required, rootCause, run, serve, SPEC } from "./support.js";

type Change = (body: TxBody, auth: AuthInfo) => unknown;

/** A wallet that changes what it is given before it signs, as Keplr does. */
function changing(signer: Signer, change: Change): Signer {
  return {
    ...signer,
    signDirect(address, document) {
      const [body, auth] = [TxBody.decode(document.bodyBytes), AuthInfo.decode(document.authInfoBytes)];
      change(body, auth);
      const [bodyBytes, authInfoBytes] = [TxBody.encode(body).finish(), AuthInfo.encode(auth).finish()];
      return signer.signDirect(address, { ...document, bodyBytes, authInfoBytes });
    },
  };
}

test("a changed fee and memo are journalled, then sent, and found again after a lost reply", async (t) => {
  const { options, signer, leases } = await serve(t, "--fault", "lost-reply", "--fault", "index-off");
  const entries = new Map<string, JournalEntry>();
  const journal: Journal = {
    tryLock: async () => () => {},
    write: async (_, entry) => void entries.set(entry.id, entry),
    read: async (_, selection) => [...entries.values()].filter(({ open }) => open || selection === "all"),
  };
  const sent: { bytes: Buffer; journalled: string }[] = [];
  const fetchFn: typeof fetch = (input, init) => {
    const bytes = broadcastIn(init);
    if (bytes) sent.push({ bytes, journalled: [...entries.values()].map(({ document }) => document).join() });
    return fetch(input, init);
  };
  const generous = changing(signer, (body, auth) => {
    body.memo = "from my wallet";
    Object.assign(auth.fee ?? assert.fail(), { amount: [{ denom: "umfx", amount: "7654321" }], gasLimit: 900_000n });
  });
  let hash;
  const { leaseUuid } = await deployApp(
    SPEC,
    { onProgress: (event) => event.kind === "transaction_sent" && (hash = event.transactionHash) },
    { ...options, signer: generous, journal, fetchFn },
  );

  const { bytes, journalled } = sent[0] ?? assert.fail();
  assert.ok(sent.every((again) => again.bytes.equals(bytes)));
  assert.ok(journalled.includes(bytes.toString("base64")) && journalled.includes('"7654321"'));
  assert.equal(hash, createHash("sha256").update(bytes).digest("hex").toUpperCase());
  const raw = TxRaw.decode(bytes);
  assert.equal(TxBody.decode(raw.bodyBytes).memo, "from my wallet");
  assert.equal(AuthInfo.decode(raw.authInfoBytes).fee?.amount[0]?.amount, "7654321");
  assert.deepEqual(await leases(), { [leaseUuid]: "ACTIVE" });
});

test("any other change is refused, and nothing is sent", async (t) => {
  const { options, signer } = await serve(t);
  const fetchFn = t.mock.fn(fetch);
  const changes: Change[] = [
    (body) => body.messages.push(...body.messages),
    (body) => body.messages[0]?.value.fill(0x61, -4),
    (body) => (body.timeoutHeight = 0n),
    (_, auth) => auth.signerInfos.forEach((info) => info.sequence++),
  ];
  for (const change of changes) {
    const call = deployApp(SPEC, {}, { ...options, signer: changing(signer, change), fetchFn });
    await failure(call, "WALLET_CONNECTION_FAILED", /changed more than the fee and memo/);
  }
  assert.ok(!fetchFn.mock.calls.some((call) => broadcastIn(call.arguments[1])));
});

test("a wallet that declines, or lowers the fee too far, costs nothing", async (t) => {
  const { options, signer, leases } = await serve(t);
  const thrown = new Error("Request\nrejected");
  const declining = { ...signer, signDirect: () => Promise.reject(thrown) };
  const declined = deployApp(SPEC, {}, { ...options, signer: declining });
  assert.equal(rootCause(await failure(declined, "WALLET_CONNECTION_FAILED", /Request rejected/)), thrown);
  const mean = changing(signer, (_, auth) => auth.fee?.amount.forEach((coin) => (coin.amount = "1")));
  await failure(deployApp(SPEC, {}, { ...options, signer: mean }), "TX_FAILED", /cost nothing/);
  assert.deepEqual(await leases(), {});
});

test("a walletProvider serves as it is, beside a plain CosmJS wallet or alone", async (t) => {
  const { options, signer, env, leases } = await serve(t);
  const direct = await DirectSecp256k1HdWallet.fromMnemonic(env.COSMOS_MNEMONIC ?? "", { prefix: "manifest" });
  const walletProvider: WalletProvider = {
    getAddress: async () => (await direct.getAccounts())[0]?.address ?? "",
    getSigner: async () => direct,
    signArbitrary: signer.signArbitrary,
  };
  const { leaseUuid } = await deployApp(SPEC, {}, { ...options, signer: undefined, walletProvider });
  const stranger = await DirectSecp256k1HdWallet.generate(12, { prefix: "manifest" });
  await failure(
    deployApp(SPEC, {}, { ...options, signer: stranger, walletProvider }),
    "INVALID_CONFIG",
    /was expected/,
  );
  // Without `signArbitrary` the provider cannot be asked what the lease holds.
  await failure(closeLease({ leaseUuid }, {}, { ...options, signer: direct }), "OPERATION_CANCELLED", /data-loss/);
  await closeLease({ leaseUuid }, {}, { ...options, signer: direct, acceptRisks: ["data-loss"] });
  assert.deepEqual(await leases(), { [leaseUuid]: "CLOSED" });
});

test("an account's key stands in for a signer, and its wallet sees none of its leases", async (t) => {
  const { options, env, folder, leases } = await serve(t);
  const purser = (line: string) =>
    run(required("PURSER_BINARY"), line.split(" "), { env: { ...env, PURSER_HOME: folder } });
  await purser("account new ci --credit 1PWR --fees 1PWR --yes");
  const { stdout: accountKey } = await purser("account key ci");
  const asAccount = { ...options, signer: undefined, accountKey, journal: "memory" as const };
  const { leaseUuid } = await deployApp(SPEC, {}, asAccount);
  assert.ok((await purser("ls --account ci --json")).stdout.includes(leaseUuid));
  assert.deepEqual(await leases(), {});
  await assert.rejects(deployApp(SPEC, {}, { ...options, accountKey }), /beside a wallet/);
});
