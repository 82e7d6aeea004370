"""With only PURSER_ACCOUNT_KEY, sends the test's own sandbox what purser never would, and prints what that cost the wallet.

It uses the wire probe's modules, and so shares no code with purser.
"""

import os
import types

from fee_grant_cases import allow, basic, fund_for, transfer  # type: ignore[import-not-found]
from wire import BILLING, Chain, Key, Message, billing, coin, create  # type: ignore[import-not-found]
from world import World  # type: ignore[import-not-found]


def read_key(text: str) -> tuple[Key, str]:
    """The account's key, and its wallet's address."""
    bits = "".join(f"{'qpzry9x8gf2tvdw0s3jn54khce6mua7l'.index(letter):05b}" for letter in text.rsplit("1", 1)[1][:-6])
    data = bytes(int(bits[at : at + 8], 2) for at in range(0, len(bits) - 7, 8))
    return Key(int.from_bytes(data[1:33], "big")), data[33:].decode().split(" ")[1]


def main() -> None:
    key, address = read_key(os.environ["PURSER_ACCOUNT_KEY"])
    chain = Chain(os.environ["COSMOS_RPC_URL"], os.environ["COSMOS_CHAIN_ID"])
    wallet = types.SimpleNamespace(address=address)
    lease = create(key, (World(chain, None).nano, ""))
    production = Message(chain.query(BILLING + "Query/LeasesByTenant", address).all(1)[0])[1].decode()
    before = chain.balance(address)
    others = chain.balance(address, "umfx")

    def refusal(*messages: bytes, **options: object) -> tuple[str, int]:
        result = chain.send(key, *messages, granter=address, **options)
        return result["codespace"], result["code"]

    for unlisted in (transfer(key, address, coin(1)), fund_for(key, key.address, 1), allow(key, wallet, basic())):
        assert refusal(lease, unlisted) == ("feegrant", 7)
    for forged in (transfer(wallet, key.address, coin(1)), fund_for(wallet, key.address, 1), allow(wallet, key, basic())):
        assert refusal(forged) == ("sdk", 8)
    assert refusal(lease, fee=coin(3_000_001)) == ("feegrant", 2)
    assert refusal(lease, fee=coin(1_000_000, "umfx")) == ("feegrant", 2)
    assert refusal(billing("MsgCloseLease", key.address, [production]), fee=coin(1_000_000)) == ("billing", 6)
    assert refusal(lease, fee=coin(2_000_000))[1] == 0
    assert refusal(lease) == ("sdk", 38)
    assert chain.balance(address, "umfx") == others and chain.balance(key.address) == 0
    leases = len(chain.query(BILLING + "Query/LeasesByTenant", key.address).all(1))
    print(f"the wallet paid {before - chain.balance(address)}, and the key left {leases} lease open")


main()
