//! When the last few blocks were made.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{ChainClient, ChainError, rpc::from_text};

/// The times of the node's latest blocks, of which it gives up to twenty.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct RecentBlocks {
    /// The latest block.
    pub height: u64,
    /// Its time, and then that of each block before it.
    pub times: Vec<Timestamp>,
    /// When the node answered, by its own clock and cut to the second.
    pub answered_at: Option<Timestamp>,
}

impl ChainClient {
    /// The times of the latest blocks. This is asked once.
    #[doc(hidden)]
    pub async fn recent_blocks(&self) -> Result<RecentBlocks, ChainError> {
        #[derive(Deserialize)]
        struct Reply {
            block_metas: Vec<Block>,
        }
        #[derive(Deserialize)]
        struct Block {
            header: Header,
        }
        #[derive(Deserialize)]
        struct Header {
            #[serde(deserialize_with = "from_text")]
            height: u64,
            time: Timestamp,
        }
        let (Reply { block_metas }, answered_at) = self.call_dated("blockchain", &json!({})).await?;
        let height = block_metas.first().ok_or_else(|| ChainError::malformed("it lists no block"))?.header.height;
        Ok(RecentBlocks { height, times: block_metas.iter().map(|block| block.header.time).collect(), answered_at })
    }
}
