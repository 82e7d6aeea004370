//! Documents that the program which embeds the service offers to its clients.

use async_trait::async_trait;
use serde_json::Value;

/// What `GET /views/...` answers with. Reading one takes no turn, and the service logs nothing of it.
#[async_trait]
pub trait Views: Send + Sync {
    /// The document at this path, if there is one. The path is whatever the client sent after `/views/`.
    ///
    /// Any client of the service may read it, an agent too, so it must hold no secret and change nothing.
    async fn read(&self, path: &str) -> Option<Value>;
}
