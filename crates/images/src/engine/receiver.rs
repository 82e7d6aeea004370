//! Just enough of a registry, on loopback, for an engine to push the layers that it is told are missing.

use std::{
    collections::HashSet,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{Path as Segment, Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, head, patch, post, put},
};
use futures_util::StreamExt;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio::{
    net::TcpListener,
    sync::{Mutex, Notify},
};

use crate::scan::digest_text;

/// Names the one repository.
pub(super) const REPOSITORY: &str = "purser-search";
/// An image has at most 127 layers.
const MAX_UPLOADS: usize = 200;
const MAX_MANIFEST_BYTES: usize = 1 << 20;

pub(super) struct Receiver {
    /// Where the uploads lie, in files that have no name.
    folder: PathBuf,
    received: Mutex<Received>,
    pub(super) first_request: Notify,
}

struct Received {
    /// The digests that are said to be missing. Any other is said to be present.
    missing: HashSet<String>,
    uploads: Vec<File>,
    room: u64,
}

#[derive(Deserialize)]
struct Completion {
    digest: Option<String>,
}

impl Receiver {
    /// It takes at most `room` bytes in all.
    pub(super) fn new(folder: &Path, missing: HashSet<String>, room: u64) -> Arc<Self> {
        let received = Mutex::new(Received { missing, uploads: Vec::new(), room });
        Arc::new(Self { folder: folder.to_owned(), received, first_request: Notify::new() })
    }

    pub(super) async fn serve(self: Arc<Self>, listener: TcpListener) {
        let routes = Router::new()
            .route("/v2/", get(greet))
            .route(&format!("/v2/{REPOSITORY}/blobs/{{digest}}"), head(find_blob))
            .route(&format!("/v2/{REPOSITORY}/blobs/uploads/"), post(start_upload))
            .route(&format!("/v2/{REPOSITORY}/blobs/uploads/{{number}}"), patch(add_to_upload).put(add_to_upload))
            .route(&format!("/v2/{REPOSITORY}/manifests/{{tag}}"), put(take_manifest));
        _ = axum::serve(listener, routes.with_state(self)).await;
    }

    pub(super) async fn take_uploads(&self) -> Vec<File> {
        std::mem::take(&mut self.received.lock().await.uploads)
    }
}

async fn greet(State(receiver): State<Arc<Receiver>>) -> Response {
    receiver.first_request.notify_one();
    [("docker-distribution-api-version", "registry/2.0")].into_response()
}

async fn find_blob(State(receiver): State<Arc<Receiver>>, Segment(digest): Segment<String>) -> Response {
    if receiver.received.lock().await.missing.contains(&digest) {
        return StatusCode::NOT_FOUND.into_response();
    }
    // The size goes only into the manifest, which is thrown away.
    ([("docker-content-digest", digest)], "1").into_response()
}

async fn start_upload(State(receiver): State<Arc<Receiver>>) -> Result<Response, StatusCode> {
    let uploads = &mut receiver.received.lock().await.uploads;
    if uploads.len() == MAX_UPLOADS {
        return Err(StatusCode::FORBIDDEN);
    }
    uploads.push(tempfile::tempfile_in(&receiver.folder).map_err(|_| StatusCode::FORBIDDEN)?);
    Ok(upload_in_progress(uploads.len() - 1, 0))
}

/// Each failure is a refusal, since an engine would try again after a server's error.
async fn add_to_upload(
    State(receiver): State<Arc<Receiver>>,
    Segment(number): Segment<usize>,
    Query(completion): Query<Completion>,
    body: Body,
) -> Result<Response, StatusCode> {
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| StatusCode::BAD_REQUEST)?;
        let mut received = receiver.received.lock().await;
        received.room = received.room.checked_sub(chunk.len() as u64).ok_or(StatusCode::FORBIDDEN)?;
        let upload = received.uploads.get_mut(number).ok_or(StatusCode::NOT_FOUND)?;
        upload.write_all(&chunk).map_err(|_| StatusCode::FORBIDDEN)?;
    }
    let mut received = receiver.received.lock().await;
    let Some(digest) = completion.digest else {
        let upload = received.uploads.get(number).and_then(|upload| upload.metadata().ok());
        return Ok(upload_in_progress(number, upload.ok_or(StatusCode::NOT_FOUND)?.len()));
    };
    received.missing.remove(&digest);
    Ok((StatusCode::CREATED, [("docker-content-digest", digest)]).into_response())
}

fn upload_in_progress(number: usize, bytes: u64) -> Response {
    let headers = [
        ("location", format!("/v2/{REPOSITORY}/blobs/uploads/{number}")),
        ("docker-upload-uuid", number.to_string()),
        ("range", format!("0-{}", bytes.saturating_sub(1))),
    ];
    (StatusCode::ACCEPTED, headers).into_response()
}

async fn take_manifest(body: Body) -> Result<Response, StatusCode> {
    let manifest = to_bytes(body, MAX_MANIFEST_BYTES).await.map_err(|_| StatusCode::BAD_REQUEST)?;
    let digest = digest_text(Sha256::new_with_prefix(manifest));
    Ok((StatusCode::CREATED, [("docker-content-digest", digest)]).into_response())
}
