//! How a machine proves to a relay that an id is its own, so that nobody else can take its place there.

use std::time::Duration;

use futures_util::{SinkExt, Stream, StreamExt};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use secrecy::SecretString;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message as Frame;

use super::{Envelope, VERSION};
use crate::{
    Dialler, MachineId, Problem, RelayUrl, Secret,
    dial::{Socket, unreachable},
};

pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

/// The key that a machine registers with. The relay never learns the one that seals its channels.
pub struct RegistrationKey(Ed25519KeyPair);

impl RegistrationKey {
    /// The one that comes from this seed.
    pub fn new(seed: &Secret) -> Self {
        Self(Ed25519KeyPair::from_seed_unchecked(&seed.0).expect("any 32 bytes are a seed"))
    }

    /// The id that it can claim.
    pub fn machine(&self) -> MachineId {
        MachineId::of(self.0.public_key().as_ref())
    }

    /// Connects as the machine `id`, which succeeds only for [`Self::machine`]. The socket then carries envelopes.
    pub async fn register(
        &self,
        id: MachineId,
        dialler: &Dialler,
        relay: &RelayUrl,
        token: Option<&SecretString>,
    ) -> Result<Socket, Problem> {
        let mut socket = dialler.socket(&relay.place_of(id, Some("machine")), token).await?;
        let prove = async {
            let challenge = next_binary(&mut socket).await?;
            let proof = [self.0.public_key().as_ref(), self.0.sign(&statement(&challenge)).as_ref()].concat();
            socket.send(Frame::binary(proof)).await.ok()?;
            Envelope::decode(&next_binary(&mut socket).await?).ok()
        };
        match timeout(PATIENCE, prove).await {
            Ok(Some(Envelope::Ready)) => Ok(socket),
            _ => Err(unreachable("it did not register this machine")),
        }
    }
}

pub(crate) fn is_proof(proof: &[u8], challenge: &[u8], machine: MachineId) -> bool {
    proof.split_at_checked(32).is_some_and(|(key, signature)| {
        MachineId::of(key) == machine
            && UnparsedPublicKey::new(&ED25519, key).verify(&statement(challenge), signature).is_ok()
    })
}

pub(crate) async fn next_binary<E>(
    socket: &mut (impl Stream<Item = Result<Frame, E>> + Unpin),
) -> Option<bytes::Bytes> {
    loop {
        if let Frame::Binary(frame) = socket.next().await?.ok()? {
            return Some(frame);
        }
    }
}

fn statement(challenge: &[u8]) -> Vec<u8> {
    [format!("purser-relay/{VERSION}").as_bytes(), challenge].concat()
}
