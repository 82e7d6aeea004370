//! What all the WebSockets share.

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use super::MAX_SEALED_BYTES;

/// The close code for a device whose machine is not on this relay.
pub(crate) const MACHINE_OFFLINE: u16 = 4404;
/// The close code for a device whose machine has too many, or gets new ones too fast.
pub(crate) const TOO_MANY_DEVICES: u16 = 4429;

/// The library's own buffers are 128 KiB each, which thousands of idle sockets cannot afford.
pub(crate) fn config() -> WebSocketConfig {
    let longest = Some(MAX_SEALED_BYTES + 5);
    WebSocketConfig::default()
        .read_buffer_size(8 << 10)
        .write_buffer_size(32 << 10)
        .max_message_size(longest)
        .max_frame_size(longest)
}

/// The answer to `Sec-WebSocket-Key`, from RFC 6455.
pub(crate) fn accept_key(key: &[u8]) -> String {
    BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &[key, b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"].concat()))
}
