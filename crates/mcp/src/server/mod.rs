//! The MCP server: the tools on a byte stream.

// The newest revision deprecates log notifications, but they are how older clients learn a lease's id.
#![expect(deprecated)]

mod forms;
mod host;
mod incoming;
mod lines;
mod request;
mod run;

use std::{
    io,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use lines::Lines;
use purser_operations::Folder;
use request::Request;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, LoggingLevel, PaginatedRequestParams,
        ServerCapabilities, ServerConfig, SetLevelRequestParams,
    },
    service::{RequestContext, ServerInitializeError},
};
use run::Parked;
use serde::{Serialize, de::DeserializeOwned};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Connection, toolbox};

const NAME: &str = "purser";
const INSTRUCTIONS: &str = "These tools deploy container apps on the Manifest Network, a hosting service that is paid \
    in tokens from the user's wallet. An app runs on a lease: the rental of a machine of some size (a SKU) from a \
    provider, billed from prepaid credit until it is closed. Usually: browse_catalog, then plan, then up. Tools that \
    spend or destroy ask the user themselves; if the user declines, do not try again. If a call is cut short, repeat it \
    unchanged. If an error's details have a lease_uuid, that lease exists: troubleshoot it, and do not deploy another.";

/// Serves the tools to one client, and puts their questions as elicitation forms.
pub struct Server {
    connection: Arc<Connection>,
    folder: Folder,
    patience: Duration,
}

impl Server {
    /// A model names the files that tools read, so `folder` should be [confined](Folder::confined).
    pub fn new(connection: Connection, folder: Folder) -> Self {
        Self { connection: Arc::new(connection), folder, patience: Duration::from_secs(600) }
    }

    /// How long a form waits for its answer. The default is ten minutes.
    pub fn form_timeout(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Speaks newline-delimited JSON-RPC until the input ends.
    pub async fn serve(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<()> {
        let session =
            Session { server: Arc::new(self), parked: Parked::default(), level: Mutex::new(LoggingLevel::Info) };
        match session.serve(Lines::new(input, output)).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            // The library's own message would quote the request, with its arguments.
            Err(ServerInitializeError::ExpectedInitializeRequest(_)) => {
                Err(io::Error::other("the client began with neither `initialize` nor `server/discover`"))
            }
            Err(error) => Err(io::Error::other(error)),
        }
    }
}

struct Session {
    server: Arc<Server>,
    parked: Parked,
    /// The least log level that a client of an older revision wants.
    level: Mutex<LoggingLevel>,
}

impl ServerHandler for Session {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_logging().enable_tools().build())
            .with_server_info(Implementation::new(NAME, env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn set_level(&self, request: SetLevelRequestParams, _: RequestContext<RoleServer>) -> Result<(), ErrorData> {
        *self.level.lock().unwrap_or_else(PoisonError::into_inner) = request.level;
        Ok(())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(toolbox::tools().iter().map(convert).collect::<Result<_, _>>()?))
    }

    async fn call_tool(
        &self,
        parameters: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Request::new(self, context).answer(parameters).await
    }
}

/// Our JSON as one of the library's types.
fn convert<T: DeserializeOwned>(ours: impl Serialize) -> Result<T, ErrorData> {
    serde_json::from_value(serde_json::json!(ours)).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}
