//! The fields that a transaction may hold. The node refuses any other, where prost would skip it.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::coins;

#[derive(Clone, Copy)]
pub(super) enum Field {
    Bytes,
    Number,
    Amount,
    Nested(&'static Shape),
}
use Field::{Amount, Bytes, Nested, Number};

/// A message's Go name, and its fields from number 1 on.
pub(super) struct Shape(pub(super) &'static str, pub(super) &'static [Field]);

pub(super) const COIN: Field = Nested(&Shape("types.Coin", &[Bytes, Amount]));
pub(super) const ITEM: Field = Nested(&Shape("types.LeaseItemInput", &[Bytes, Number, Bytes]));
pub(super) const ANY: Field = Nested(&Shape("types.Any", &[Bytes, Bytes]));
const MODE: Field = Nested(&Shape("tx.ModeInfo", &[Nested(&Shape("tx.ModeInfo_Single", &[Number])), Bytes]));
const SIGNER: Field = Nested(&Shape("tx.SignerInfo", &[ANY, MODE, Number]));
const FEE: Field = Nested(&Shape("tx.Fee", &[COIN, Number, Bytes, Bytes]));
pub(super) const RAW: Shape = Shape("tx.TxRaw", &[Bytes, Bytes, Bytes]);
pub(super) const BODY: Shape = Shape("tx.TxBody", &[ANY, Bytes, Number]);
pub(super) const AUTH: Shape = Shape("tx.AuthInfo", &[SIGNER, FEE, Bytes]);

impl Shape {
    pub(super) fn check(&self, mut bytes: &[u8]) -> Result<(), String> {
        let Self(name, fields) = self;
        let mut previous = 0;
        while let Some(first) = bytes.first() {
            if *name == RAW.0 && first & 7 != 2 {
                return Err(format!("expected 2 wire type, got {}", first & 7));
            }
            let (tag, wire) = decode_key(&mut bytes).map_err(|_| "invalid length")?;
            if *name == RAW.0 && tag < std::mem::replace(&mut previous, tag) {
                return Err(format!("txRaw must follow ADR-027, got tagNum {tag} out of order"));
            }
            let mut value = bytes;
            skip_field(wire, tag, &mut bytes, DecodeContext::default()).map_err(|_| "unexpected EOF")?;
            value = &value[..value.len() - bytes.len()];
            let spelled = if wire == WireType::Varint { "varint" } else { "bytes" };
            match (fields.get(tag as usize - 1), wire) {
                // A body may carry extension options, and fields whose number marks them as not critical.
                (None, _) if *name == BODY.0 && (tag == 1023 || tag & 1024 != 0) => {}
                (None, _) => {
                    return Err(format!("errUnknownField \"*{name}\": {{TagNum: {tag}, WireType:\"{spelled}\"}}"));
                }
                (Some(Number), WireType::Varint) | (Some(Bytes), WireType::LengthDelimited) => {}
                (Some(field @ (Amount | Nested(_))), WireType::LengthDelimited) => {
                    decode_varint(&mut value).map_err(|_| "invalid length")?;
                    field.check(value)?;
                }
                _ => return Err(format!("Mismatched \"*{name}\": {{TagNum: {tag}, GotWireType: \"{spelled}\"}}")),
            }
        }
        Ok(())
    }
}

impl Field {
    fn check(self, value: &[u8]) -> Result<(), String> {
        match self {
            Nested(shape) => shape.check(value),
            Amount if !value.is_empty() && str::from_utf8(value).ok().and_then(coins::parse_amount).is_none() => {
                Err("math/big: cannot unmarshal the amount into a *big.Int".into())
            }
            _ => Ok(()),
        }
    }
}
