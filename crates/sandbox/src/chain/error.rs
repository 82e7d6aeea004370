//! The chain's registered errors.

use std::fmt::Display;

#[derive(Clone, Debug)]
pub(crate) struct ChainError {
    pub(crate) codespace: &'static str,
    pub(crate) code: u32,
    pub(crate) log: String,
}

pub(crate) type Outcome<T = ()> = Result<T, ChainError>;

impl ChainError {
    pub(crate) fn within(self, context: impl Display) -> Self {
        Self { log: format!("{context}: {}", self.log), ..self }
    }
}

/// A codespace, a code and its text.
#[derive(Clone, Copy)]
pub(crate) struct Kind(&'static str, u32, &'static str);

impl Kind {
    pub(crate) fn bare(self) -> ChainError {
        ChainError { codespace: self.0, code: self.1, log: self.2.to_owned() }
    }

    pub(crate) fn with(self, detail: impl Display) -> ChainError {
        self.bare().within(detail)
    }
}

/// Returns this kind of error, with a formatted detail, unless the condition holds.
macro_rules! require {
    ($condition:expr, $kind:expr, $($detail:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($kind.with(format_args!($($detail)+)));
        }
    };
}
pub(crate) use require;

pub(crate) const SKU_UNAUTHORIZED: Kind = Kind("sku", 3, "unauthorized");
pub(crate) const PANIC: Kind = Kind("undefined", 111_222, "panic");

pub(crate) mod feegrant {
    use super::Kind;

    pub(crate) const LIMIT_EXCEEDED: Kind = Kind("feegrant", 2, "fee limit exceeded");
    pub(crate) const INVALID_DURATION: Kind = Kind("feegrant", 4, "invalid duration");
    pub(crate) const NO_ALLOWANCE: Kind = Kind("feegrant", 5, "no allowance");
    pub(crate) const NO_MESSAGES: Kind = Kind("feegrant", 6, "allowed messages are empty");
    pub(crate) const MESSAGE_NOT_ALLOWED: Kind = Kind("feegrant", 7, "message not allowed");
}

pub(crate) mod sdk {
    use super::Kind;

    pub(crate) const TX_PARSE: Kind = Kind("sdk", 2, "tx parse error");
    pub(crate) const UNAUTHORIZED: Kind = Kind("sdk", 4, "unauthorized");
    pub(crate) const INSUFFICIENT_FUNDS: Kind = Kind("sdk", 5, "insufficient funds");
    pub(crate) const UNKNOWN_REQUEST: Kind = Kind("sdk", 6, "unknown request");
    pub(crate) const INVALID_ADDRESS: Kind = Kind("sdk", 7, "invalid address");
    pub(crate) const INVALID_PUBKEY: Kind = Kind("sdk", 8, "invalid pubkey");
    pub(crate) const UNKNOWN_ADDRESS: Kind = Kind("sdk", 9, "unknown address");
    pub(crate) const INVALID_COINS: Kind = Kind("sdk", 10, "invalid coins");
    pub(crate) const OUT_OF_GAS: Kind = Kind("sdk", 11, "out of gas");
    pub(crate) const MEMO_TOO_LARGE: Kind = Kind("sdk", 12, "memo too large");
    pub(crate) const INSUFFICIENT_FEE: Kind = Kind("sdk", 13, "insufficient fee");
    pub(crate) const TOO_MANY_SIGNATURES: Kind = Kind("sdk", 14, "maximum number of signatures exceeded");
    pub(crate) const NO_SIGNATURES: Kind = Kind("sdk", 15, "no signatures supplied");
    pub(crate) const INVALID_REQUEST: Kind = Kind("sdk", 18, "invalid request");
    pub(crate) const KEY_NOT_FOUND: Kind = Kind("sdk", 22, "key not found");
    pub(crate) const INVALID_HEIGHT: Kind = Kind("sdk", 26, "invalid height");
    pub(crate) const TIMEOUT_HEIGHT: Kind = Kind("sdk", 30, "tx timeout height");
    pub(crate) const UNKNOWN_EXTENSION: Kind = Kind("sdk", 31, "unknown extension options");
    pub(crate) const WRONG_SEQUENCE: Kind = Kind("sdk", 32, "incorrect account sequence");
    pub(crate) const NOT_FOUND: Kind = Kind("sdk", 38, "not found");
    pub(crate) const INVALID_GAS_LIMIT: Kind = Kind("sdk", 41, "invalid gas limit");
}

pub(crate) mod billing {
    use super::Kind;

    pub(crate) const LEASE_NOT_FOUND: Kind = Kind("billing", 2, "lease not found");
    pub(crate) const NOT_ACTIVE: Kind = Kind("billing", 3, "lease not active");
    pub(crate) const INSUFFICIENT_CREDIT: Kind = Kind("billing", 4, "insufficient credit balance");
    pub(crate) const TOO_MANY_LEASES: Kind = Kind("billing", 5, "maximum leases per tenant reached");
    pub(crate) const UNAUTHORIZED: Kind = Kind("billing", 6, "unauthorized");
    pub(crate) const NO_CREDIT_ACCOUNT: Kind = Kind("billing", 8, "credit account not found");
    pub(crate) const INVALID_LEASE: Kind = Kind("billing", 9, "invalid lease");
    pub(crate) const SKU_NOT_FOUND: Kind = Kind("billing", 10, "sku not found");
    pub(crate) const SKU_NOT_ACTIVE: Kind = Kind("billing", 11, "sku not active");
    pub(crate) const PROVIDER_NOT_FOUND: Kind = Kind("billing", 12, "provider not found");
    pub(crate) const PROVIDER_NOT_ACTIVE: Kind = Kind("billing", 13, "provider not active");
    pub(crate) const MIXED_PROVIDERS: Kind =
        Kind("billing", 14, "all SKUs in a lease must belong to the same provider");
    pub(crate) const NOTHING_TO_WITHDRAW: Kind = Kind("billing", 15, "no withdrawable amount");
    pub(crate) const NO_ITEMS: Kind = Kind("billing", 16, "lease must contain at least one item");
    pub(crate) const INVALID_QUANTITY: Kind = Kind("billing", 17, "quantity must be greater than zero");
    pub(crate) const DUPLICATE_SKU: Kind = Kind("billing", 18, "duplicate sku in lease items");
    pub(crate) const INVALID_CREDIT: Kind = Kind("billing", 19, "invalid credit operation");
    pub(crate) const TOO_MANY_ITEMS: Kind = Kind("billing", 21, "too many items in lease");
    pub(crate) const NOT_PENDING: Kind = Kind("billing", 22, "lease not in pending state");
    pub(crate) const TOO_MANY_PENDING: Kind = Kind("billing", 23, "maximum pending leases per tenant reached");
    pub(crate) const INVALID_REJECTION: Kind = Kind("billing", 24, "invalid rejection reason");
    pub(crate) const INVALID_REQUEST: Kind = Kind("billing", 25, "invalid request");
    pub(crate) const INVALID_CLOSURE: Kind = Kind("billing", 26, "invalid closure reason");
    pub(crate) const INVALID_META_HASH: Kind = Kind("billing", 27, "invalid meta hash");
    pub(crate) const INVALID_SERVICE_NAME: Kind = Kind("billing", 28, "invalid service name");
    pub(crate) const INVALID_DOMAIN: Kind = Kind("billing", 29, "invalid custom domain");
    pub(crate) const DOMAIN_TAKEN: Kind = Kind("billing", 30, "custom domain already claimed");
    pub(crate) const NOT_EDITABLE: Kind = Kind("billing", 31, "lease state does not allow custom_domain edit");
    pub(crate) const ITEM_NOT_FOUND: Kind = Kind("billing", 32, "lease item not found");
    pub(crate) const AMBIGUOUS_ITEM: Kind = Kind("billing", 33, "lease item lookup is ambiguous");
}
