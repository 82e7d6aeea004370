// Stock CosmJS against the chain that COSMOS_RPC_URL names. Run it where the packages are installed:
// node --input-type=module < client.mjs
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { env, stdout } from "node:process";

import { DirectSecp256k1HdWallet } from "@cosmjs/proto-signing";
import { BroadcastTxError, GasPrice, SigningStargateClient, coins } from "@cosmjs/stargate";
import { connectComet } from "@cosmjs/tendermint-rpc";

const wallet = await DirectSecp256k1HdWallet.fromMnemonic(env.COSMOS_MNEMONIC, { prefix: "manifest" });
const [{ address }] = await wallet.getAccounts();
const [{ address: friend }] = await (await DirectSecp256k1HdWallet.generate(12, { prefix: "manifest" })).getAccounts();
const client = await SigningStargateClient.connectWithSigner(env.COSMOS_RPC_URL, wallet, {
  gasPrice: GasPrice.fromString("1.1umfx"),
  broadcastPollIntervalMs: 100,
  // CosmJS leaves this timer running after a refusal, and Node waits for it before it exits.
  broadcastTimeoutMs: 15_000,
});

assert.equal(await client.getChainId(), env.COSMOS_CHAIN_ID);
assert.equal((await client.getAccount(address)).sequence, 0);
assert.equal(await client.getAccount(friend), null);
assert.equal((await client.getAllBalances(address)).length, 2);

const send = (amount) => ({
  typeUrl: "/cosmos.bank.v1beta1.MsgSend",
  value: { fromAddress: address, toAddress: friend, amount: coins(amount, "umfx") },
});
assert.ok((await client.simulate(address, [send(5)], "")) > 50_000);
await assert.rejects(client.simulate(address, [send("1000000000000000")], ""), /insufficient funds/);
await assert.rejects(
  client.signAndBroadcast(address, [send(5)], { amount: coins(1, "umfx"), gas: "200000" }),
  (error) => error instanceof BroadcastTxError && error.code === 13,
);

const sent = await client.signAndBroadcast(address, [send(5)], "auto", "from CosmJS");
assert.equal(sent.code, 0, sent.rawLog);
assert.equal(sent.msgResponses[0].typeUrl, "/cosmos.bank.v1beta1.MsgSendResponse");
assert.equal((await client.getBalance(friend, "umfx")).amount, "5");
assert.equal((await client.getAccount(address)).sequence, 1);

const found = await client.getTx(sent.transactionHash);
assert.equal(found.height, sent.height);
const received = await client.searchTx([{ key: "transfer.recipient", value: friend }]);
assert.deepEqual(received, [found]);
assert.deepEqual((await client.getBlock(sent.height)).txs, [found.tx]);
assert.equal((await client.getBlock(1)).header.chainId, env.COSMOS_CHAIN_ID);

const comet = await connectComet(env.COSMOS_RPC_URL);
const byHash = await comet.tx({ hash: Uint8Array.from(Buffer.from(sent.transactionHash, "hex")) });
assert.deepEqual((await comet.blockResults(sent.height)).results, [byHash.result]);
assert.deepEqual((await comet.blockResults(1)).results, []);

stdout.write(`${sent.transactionHash}\n`);
