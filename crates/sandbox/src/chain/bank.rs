//! Accounts and balances.

use num_bigint::BigInt;
use purser_protocol::proto::cosmos::{auth::v1beta1::BaseAccount, bank::v1beta1::MsgSend};

use super::{
    address,
    coins::{self, Coins},
    error::{Outcome, require, sdk},
    exec::Exec,
    state::State,
};

pub(crate) fn balances_prefix(address: &str) -> String {
    format!("s/balance/{address}/")
}

impl State<'_> {
    pub(crate) fn account(&self, address: &str) -> Option<BaseAccount> {
        self.get(&format!("s/account/{address}"))
    }

    pub(crate) fn put_account(&mut self, account: &BaseAccount) {
        self.put(format!("s/account/{}", account.address), account);
    }

    pub(crate) fn balance(&self, address: &str, denom: &str) -> BigInt {
        let amount = self.get::<String>(&(balances_prefix(address) + denom));
        amount.and_then(|amount| amount.parse().ok()).unwrap_or_default()
    }

    pub(crate) fn balances(&self, address: &str) -> Coins {
        let denoms: Vec<_> = self.names(&balances_prefix(address)).collect();
        denoms.iter().map(|denom| (denom.as_str(), self.balance(address, denom))).collect()
    }

    /// Adds coins to an account, which is created if it is new.
    pub(crate) fn deposit(&mut self, address: &str, coins: &Coins) {
        if self.account(address).is_none() {
            // The low numbers belong to module accounts.
            let account_number = self.count("accounts") + 8;
            self.put_account(&BaseAccount { address: address.to_owned(), account_number, ..Default::default() });
        }
        for (denom, amount) in coins.iter() {
            self.set_balance(address, denom, self.balance(address, denom) + amount);
        }
    }

    fn set_balance(&mut self, address: &str, denom: &str, amount: BigInt) {
        let key = balances_prefix(address) + denom;
        if amount == BigInt::ZERO { self.delete(key) } else { self.put(key, &amount.to_string()) }
    }
}

impl Exec<'_> {
    pub(crate) fn transfer(&mut self, from: &str, to: &str, coins: &Coins) -> Outcome {
        for (denom, amount) in coins.iter() {
            let held = self.state.balance(from, denom);
            require!(
                held >= *amount,
                sdk::INSUFFICIENT_FUNDS,
                "spendable balance {held}{denom} is smaller than {amount}{denom}"
            );
            self.state.set_balance(from, denom, held - amount);
        }
        self.state.deposit(to, coins);
        let amount = coins.to_string();
        self.emit("coin_spent", &[("spender", from), ("amount", &amount)]);
        self.emit("coin_received", &[("receiver", to), ("amount", &amount)]);
        self.emit("transfer", &[("recipient", to), ("sender", from), ("amount", &amount)]);
        self.emit("message", &[("sender", from)]);
        Ok(())
    }

    pub(super) fn send(&mut self, message: &MsgSend) -> Outcome {
        let to = address::canonical(&message.to_address)
            .map_err(|cause| sdk::INVALID_ADDRESS.with(format_args!("invalid to address: {cause}")))?;
        let amount = Coins::checked(&message.amount).filter(|amount| !amount.is_empty());
        let amount = amount.ok_or_else(|| sdk::INVALID_COINS.with(coins::list(&message.amount)))?;
        require!(to != address::of_module("fee_collector"), sdk::UNAUTHORIZED, "{to} is not allowed to receive funds");
        let opening = if self.state.account(&to).is_none() { 12_000 } else { 0 };
        self.transfer(&message.from_address.to_ascii_lowercase(), &to, &amount)?;
        self.charge(opening + 18_000 * message.amount.len() as u64)
    }
}
