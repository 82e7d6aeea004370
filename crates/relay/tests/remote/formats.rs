//! Links, sealed frames and stored files.

use std::fs;

use purser_relay::{
    LinkId, PairLink, RelayUrl, Scope, Secret,
    adapter::devices,
    wire::{
        Malformed, Message, card_digest,
        noise::{Initiator, Responder, public_key},
    },
};
use serde_json::json;

use crate::world::World;

#[test]
fn a_relays_address_is_read_as_people_write_it() {
    let read = |text: &str| text.parse::<RelayUrl>().map(|url| url.to_string()).ok();
    assert_eq!(read("wss://Relay.Example.com/").as_deref(), Some("https://relay.example.com"));
    assert_eq!(read(" ws://[::1]:80/purser/ ").as_deref(), Some("http://[::1]/purser"));
    for bad in ["relay.example.com", "ftp://relay", "https://me:secret@relay", "https://relay/?a", ""] {
        assert_eq!(read(bad), None, "{bad}");
    }
}

#[tokio::test]
async fn a_link_outlasts_being_pasted_and_says_when_it_did_not() {
    let link = World::start().await.adapter().make_link(Scope::Watch).await.unwrap().expose();
    let (start, end) = link.split_at(80);
    assert_eq!(format!("\u{feff}{start}\r\n{end}\r\n").parse::<PairLink>().unwrap().expose(), link);
    let fault = |text: &str| text.parse::<PairLink>().err().unwrap();
    assert!(fault(start).contains("cut short"));
    assert!(fault(&link.replace("pair=1.", "pair=2.")).contains("newer"));
    assert!(fault("https://example.com").contains("not a pairing link"));
}

#[test]
fn only_the_next_frame_unchanged_opens() {
    let [device_key, machine_key, shared_key] = [(); 3].map(|()| Secret::random());
    let machine = "AAAAAAAAAAAAAAAAAAAAAA".parse().unwrap();
    let (initiator, first) = Initiator::start(&device_key, machine, &public_key(&machine_key), LinkId::NONE).unwrap();
    let accept = || Responder::read(&machine_key, machine, &first).unwrap().accept(&shared_key).unwrap();
    let (answer, _, mut opener) = accept();
    let (mut sealer, _) = initiator.finish(&answer, &shared_key).unwrap().unwrap();
    let [one, two] = [(); 2].map(|()| sealer.seal(&Message::Heartbeat).unwrap());

    let (_, _, mut after_a_replayed_handshake) = accept();
    assert_eq!(after_a_replayed_handshake.open(&one), Err(Malformed));
    assert_eq!(opener.open(&two), Err(Malformed));
    for place in 0..one.len() {
        let mut altered = one.to_vec();
        altered[place] ^= 1;
        assert_eq!([opener.open(&altered), opener.open(&one[..place])], [Err(Malformed), Err(Malformed)]);
    }
    assert_eq!([opener.open(&one), opener.open(&one)], [Ok(Message::Heartbeat), Err(Malformed)]);
}

/// The digest is that of `["r",null,null,{"a":"é\n","b":true}]`, from `openssl dgst`.
#[test]
fn a_cards_digest_is_as_the_protocol_says() {
    let card = json!({"approval": {"b": true, "a": "é\n"}, "request_id": "r", "timestamp": 1.5});
    assert_eq!(card_digest(&card), "4xuI6QOvchjxhczO3ZVIWEgcLdyMHfBohEAWGyqr7GE");
}

#[test]
fn a_device_of_format_1_is_read_and_a_newer_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("devices")).unwrap();
    let key = "A".repeat(43);
    let list_with = |format| {
        let device = json!({"id": "0123456789abcdef", "name": "phone", "scope": "drive", "key": key, "shared_key": key,
            "paired_at": "2026-12-31T08:00:00Z", "signature": null, "format": format});
        fs::write(folder.path().join("devices/0123456789abcdef.json"), device.to_string()).unwrap();
        devices::list(folder.path())
    };
    assert_eq!(list_with(1).unwrap().0[0].scope, Scope::Drive);
    assert!(list_with(2).err().unwrap().to_string().contains("newer version"));
}
