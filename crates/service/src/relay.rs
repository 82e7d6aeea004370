//! The tools over standard input and output, for an ACP agent that cannot use MCP over HTTP.

use std::{io, time::Duration};

use secrecy::SecretString;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    task::JoinSet,
};

use crate::{
    conform::Client,
    http::rpc_message::{RpcRequest, rpc_error},
};

/// The variable in which a relay is given its token.
pub const TOKEN_VARIABLE: &str = "PURSER_TOOLS_TOKEN";
const PATIENCE: Duration = Duration::from_secs(60);
const INTERNAL_ERROR: i32 = -32603;

/// Posts each line of `input` to `url` and writes each answer as a line, until `input` ends.
pub async fn run(
    url: &str,
    token: SecretString,
    input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let client = Client::new(url, Some(token), PATIENCE);
    let client = std::sync::Arc::new(client.ok_or_else(|| io::Error::other("the address must begin with http://"))?);
    let (mut lines, mut calls, mut is_open) = (BufReader::new(input).split(b'\n'), JoinSet::new(), true);
    loop {
        tokio::select! {
            line = lines.next_segment(), if is_open => match line? {
                Some(line) => {
                    let client = client.clone();
                    calls.spawn(async move { exchange(&client, &line).await });
                }
                None => is_open = false,
            },
            Some(answer) = calls.join_next() => if let Some(answer) = answer? {
                output.write_all(format!("{answer}\n").as_bytes()).await?;
                output.flush().await?;
            },
            else => return Ok(()),
        }
    }
}

/// A request always gets an answer, since its sender would wait for ever.
async fn exchange(client: &Client, line: &[u8]) -> Option<Value> {
    if line.trim_ascii().is_empty() {
        return None;
    }
    let RpcRequest { id, method, params } = match RpcRequest::read(line) {
        Ok(request) => request?,
        Err(error) => return Some(error),
    };
    let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
    let problem = match client.post(&[], &message).await {
        Ok(reply) if reply.status == 200 => return Some(reply.body),
        Ok(reply) => reply.body["error"]["message"].as_str().unwrap_or("the service refused the call").to_owned(),
        Err(_) => "the service does not answer".to_owned(),
    };
    Some(rpc_error(&id, INTERNAL_ERROR, &problem))
}
