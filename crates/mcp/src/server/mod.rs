//! The MCP server: the tools on a byte stream.

// The newest revision deprecates log notifications, but they are how older clients learn a lease's id.
#![expect(deprecated)]

mod forms;
mod host;
mod incoming;
mod jobs;
mod lines;
mod preview;
mod request;
mod run;

use std::{
    io,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use jobs::Jobs;
pub use jobs::PlanHandover;
use lines::Lines;
use purser_operations::Folder;
use request::{Request, shows_forms};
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
    spend or destroy ask the user themselves, or return a job_id and say what the user must do; if the user declines, do not try again. If a call is cut short, repeat it \
    unchanged. If an error's details have a lease_uuid, that lease exists: troubleshoot it, and do not deploy another.";

/// Serves the tools to one client, and puts their questions as elicitation forms or leaves them as waiting plans.
pub struct Server {
    connection: Arc<Connection>,
    folder: Folder,
    handover: PlanHandover,
    patience: Duration,
}

impl Server {
    /// A model names the files that tools read, so `folder` should be [confined](Folder::confined).
    pub fn new(connection: Connection, folder: Folder, handover: PlanHandover) -> Self {
        Self { connection: Arc::new(connection), folder, handover, patience: Duration::from_secs(600) }
    }

    /// How long a form or a plan waits for its answer. The default is ten minutes.
    pub fn form_timeout(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Speaks newline-delimited JSON-RPC until the input ends.
    pub async fn serve(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<()> {
        let session = Session {
            server: Arc::new(self),
            parked: Parked::default(),
            jobs: Jobs::default(),
            level: Mutex::new(LoggingLevel::Info),
        };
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
    jobs: Jobs,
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
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let has_forms = shows_forms(&context);
        let mut entries = Vec::new();
        for tool in toolbox::tools() {
            entries.push(if has_forms || !tool.asks_first() { convert(tool)? } else { convert(tool.entry_as_job())? });
        }
        if !has_forms {
            entries.push(convert(jobs::wait_tool())?);
        }
        Ok(ListToolsResult::with_all_items(entries))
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
