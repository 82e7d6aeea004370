//! What a relay, a machine and a device read from one another.

use std::sync::LazyLock;

use purser_relay::{
    LinkId, MachineId, PairLink, Secret,
    wire::{
        Envelope, Message,
        noise::{Initiator, Opener, Responder, public_key},
    },
};

use crate::assert_printable;

static KEY: LazyLock<Secret> = LazyLock::new(Secret::random);

/// A frame, a sealed message and a pairing link read back as they were written.
pub(crate) fn check(input: &[u8]) {
    let frame = input.to_vec().into();
    if let Ok(envelope) = Envelope::decode(&frame) {
        assert_eq!(Envelope::decode(&envelope.encode()), Ok(envelope));
    }
    if let Ok(message) = Message::decode(&frame) {
        assert_eq!(Message::decode(&message.encode().into()), Ok(message));
    }
    match str::from_utf8(input).map(str::parse::<PairLink>) {
        Ok(Ok(link)) => assert_eq!(link.expose().parse::<PairLink>().unwrap().expose(), link.expose()),
        Ok(Err(fault)) => assert_printable(fault),
        Err(_) => {}
    }

    // Nothing that was made without the keys gets into a channel. A handshake is slow, so few inputs get one.
    assert!(Responder::read(&KEY, machine(), input).is_err());
    if input.first() == Some(&b'N') {
        assert!(start().0.finish(input, &KEY).is_err());
        assert!(opener().open(input).is_err());
    }
}

fn machine() -> MachineId {
    "AAAAAAAAAAAAAAAAAAAAAA".parse().unwrap()
}

fn start() -> (Initiator, Vec<u8>) {
    let (initiator, first) = Initiator::start(&KEY, machine(), &public_key(&KEY), LinkId::NONE).unwrap();
    (initiator, first.into())
}

fn opener() -> Opener {
    Responder::read(&KEY, machine(), &start().1).unwrap().accept(&KEY).unwrap().2
}
