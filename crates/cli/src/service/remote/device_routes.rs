//! The routes under `/devices`, which `purser serve` has its adapter answer.

use async_trait::async_trait;
use http_body_util::BodyExt;
use hyper::{Request, Response, body::Bytes};
use purser_relay::adapter::Adapter;
use purser_service::{Responder, ResponseBody};

pub(super) struct DeviceRoutes(pub(super) Adapter);

#[async_trait]
impl Responder for DeviceRoutes {
    async fn respond(&self, request: Request<Bytes>) -> Response<ResponseBody> {
        let reply = self.0.manage(request.method().as_str(), request.uri().path(), request.body()).await;
        reply.into_response().map(|body| body.map_err(|never| match never {}).boxed_unsync())
    }
}
