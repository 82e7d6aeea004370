use base64::prelude::*;
use prost::Message as _;
use purser_protocol::{
    Address, KeySigner, MetaHash, Mnemonic, Signer,
    chain::{Account, Draft, Fee, Message, NewItem},
    proto::cosmos::tx::v1beta1::TxRaw,
    provider::sign_token,
};
use secrecy::ExposeSecret;
use serde_json::Value;

use super::{cases, from_json};
use crate::net::{list, parse, text, unbase64};

fn key(case: &Value) -> KeySigner {
    KeySigner::from_mnemonic(&Mnemonic::parse(&text(&case["mnemonic"]).into()).unwrap(), "manifest").unwrap()
}

/// The signer, and the message as a tenant would ask for it.
fn message(case: &Value) -> (Address, Message) {
    let json = &case["json"];
    let optional = |value: &Value| Some(text(value).to_owned()).filter(|text| !text.is_empty());
    let leases = || list(&json["lease_uuids"]).iter().map(parse).collect();
    let item = |item: &Value| NewItem {
        sku_uuid: parse(&item["sku_uuid"]),
        quantity: parse(&item["quantity"]),
        service_name: optional(&item["service_name"]),
    };
    let message = match text(&case["type_url"]).rsplit('.').next().unwrap() {
        "MsgCreateLease" => {
            let hash = <[u8; 32]>::try_from(unbase64(&json["meta_hash"])).ok().map(MetaHash::from);
            Message::CreateLease(list(&json["items"]).iter().map(item).collect(), hash)
        }
        "MsgSetItemCustomDomain" => Message::SetDomain {
            lease: parse(&json["lease_uuid"]),
            service: optional(&json["service_name"]),
            domain: optional(&json["custom_domain"]),
        },
        "MsgCloseLease" => Message::CloseLeases(leases(), parse(&json["reason"])),
        "MsgCancelLease" => Message::CancelLeases(leases()),
        "MsgFundCredit" => Message::FundCredit(serde_json::from_value(json["amount"].clone()).unwrap()),
        other => panic!("no message {other}"),
    };
    (parse(json.get("sender").unwrap_or(&json["tenant"])), message)
}

#[tokio::test]
async fn a_mnemonic_gives_the_same_key_and_address() {
    for case in cases(include_str!("keys.json"), 4) {
        assert_eq!(case["hd_path"], KeySigner::HD_PATH);
        let account = key(&case).account().await.unwrap();
        assert_eq!(hex::encode(account.public_key.as_bytes()), case["pubkey_hex"]);
        assert_eq!(account.address.as_str(), case["address"]);
    }
}

#[test]
fn messages_have_the_same_bytes() {
    for case in cases(include_str!("messages.json"), 13) {
        let bytes = from_json::encode(text(&case["type_url"]), &case["json"]);
        assert_eq!(hex::encode(&bytes), case["hex"], "{}", case["name"]);
        // The client buys credit only for its own wallet.
        let (signer, message) = message(&case);
        if case["json"].get("tenant").is_none_or(|tenant| tenant == signer.as_str()) {
            let any = message.encode(&signer);
            assert_eq!((&*any.type_url, any.value), (text(&case["type_url"]), bytes), "{}", case["name"]);
        }
    }
}

#[tokio::test]
async fn signed_transactions_have_the_same_bytes_and_hash() {
    for case in cases(include_str!("transactions.json"), 7) {
        let key = key(&case);
        let messages = list(&case["messages"]).iter().map(|case| message(case).1.encode(key.address())).collect();
        let coins = serde_json::from_value(case["fee"]["amount"].clone()).unwrap();
        let fee = Fee { coins, gas: parse(&case["fee"]["gas_limit"]) };
        let account = Account::new(parse(&case["account_number"]), parse(&case["sequence"]));
        let mut draft = Draft::new(messages, fee.clone(), account);
        (draft.memo, draft.timeout_height) = (parse(&case["memo"]), parse(&case["timeout_height"]));

        let signed = draft.sign(&key, text(&case["chain_id"])).await.unwrap();
        let raw = TxRaw::decode(&*signed.bytes).unwrap();
        for (bytes, field) in [
            (&raw.body_bytes, "body_hex"),
            (&raw.auth_info_bytes, "auth_info_hex"),
            (&raw.signatures[0], "signature_hex"),
            (&signed.bytes, "tx_raw_hex"),
        ] {
            assert_eq!(hex::encode(bytes), case[field], "{field} of {}", case["name"]);
        }
        assert_eq!((signed.hash.to_string(), signed.fee), (parse(&case["tx_hash"]), fee));
    }
}

#[tokio::test]
async fn provider_tokens_are_the_same_text() {
    for case in cases(include_str!("auth-tokens.json"), 6) {
        let (key, hash) = (key(&case), case.get("meta_hash_hex").map(parse));
        let signature = key.sign_arbitrary(text(&case["message"]).as_bytes()).await.unwrap();
        assert_eq!(BASE64_STANDARD.encode(signature), case["signature_base64"]);
        let token = sign_token(&key, parse(&case["lease_uuid"]), hash, case["timestamp"].as_i64().unwrap()).await;
        let token = token.unwrap();
        assert_eq!(
            str::from_utf8(&BASE64_STANDARD.decode(token.expose_secret()).unwrap()).unwrap(),
            case["token_json"]
        );
        assert_eq!(token.expose_secret(), case["token"]);
    }
}

/// Every repository of backups has such a password, so this must never change. Python's `hmac` gave the value.
#[tokio::test]
async fn a_derived_secret_is_the_hkdf_of_the_key() {
    let signer = key(&serde_json::json!({"mnemonic": "abandon ".repeat(11) + "about"}));
    let secret = signer.derive_secret("backup/chain/shop").await.unwrap().unwrap();
    assert_eq!(hex::encode(secret), "c097968924230e53b25ad1f480d6e7feedb3efd93ff459c2c3c0f97faeb139d0");
}
