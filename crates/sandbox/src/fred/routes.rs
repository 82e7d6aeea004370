//! A provider's HTTP API: which route a request takes, and the checks that all share.

use purser_protocol::{
    Method, Request, Response,
    proto::billing::{Lease, LeaseState},
};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Fred, gate::Token};
use crate::{Fault, chain::sha256, front, time::Nanos, world::World};

const MAX_BODY_BYTES: usize = 1 << 20;

/// An error is a reply too.
pub(super) type Reply = Result<Response, Response>;

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Data,
    Status,
    Provision,
    Connection,
    Logs,
    Releases,
    Restart,
    Update,
    Restore,
    Events,
}

impl Route {
    fn named(name: &str) -> Option<(Self, Method)> {
        Some(match name {
            "data" => (Self::Data, Method::Post),
            "status" => (Self::Status, Method::Get),
            "provision" => (Self::Provision, Method::Get),
            "connection" => (Self::Connection, Method::Get),
            "logs" => (Self::Logs, Method::Get),
            "releases" => (Self::Releases, Method::Get),
            "restart" => (Self::Restart, Method::Post),
            "update" => (Self::Update, Method::Post),
            "restore" => (Self::Restore, Method::Post),
            "events" => (Self::Events, Method::Get),
            _ => return None,
        })
    }

    fn spends_token(self) -> bool {
        matches!(self, Self::Connection | Self::Restart | Self::Update | Self::Restore)
    }

    /// Whether any other lease reads as absent. On Fred v0.14 a command for one is a conflict instead.
    fn sees_only_active(self, fred: Fred) -> bool {
        self == Self::Connection || matches!(self, Self::Restart | Self::Update) && fred == Fred::First
    }
}

impl World<'_> {
    /// `clock` is the time of day as the provider has it.
    pub(crate) fn provider(&mut self, fred: Fred, path: &str, request: &Request, clock: Nanos) -> Response {
        self.route(fred, path, request, clock).unwrap_or_else(|refusal| refusal)
    }

    fn route(&mut self, fred: Fred, path: &str, request: &Request, clock: Nanos) -> Reply {
        self.throttle(fred, None)?;
        let is_backend_down = self.faults.bite(Fault::BackendDown);
        match path {
            "/health" | "/readyz" => return allow(Method::Get, request).map(|()| self.health(fred, is_backend_down)),
            "/workloads" => {
                return allow(Method::Get, request).and_then(|()| self.workloads(fred, request, is_backend_down));
            }
            _ => {}
        }
        let (uuid, name) = path.strip_prefix("/v1/leases/").and_then(|rest| rest.split_once('/')).unwrap_or_default();
        let (route, method) = Route::named(name).ok_or_else(front::no_such_page)?;
        allow(method, request)?;
        let token = Token::verified(request, route == Route::Data, clock).ok_or_else(unauthorized)?;
        self.throttle(fred, Some(&token.tenant))?;
        if !is_uuid(uuid) {
            return Err(refusal(400, "invalid lease UUID format"));
        }
        if route.spends_token() && !self.spend(fred, &token) || token.lease_uuid != uuid {
            return Err(unauthorized());
        }
        let only_active = route.sees_only_active(fred);
        let lease =
            self.state().lease(uuid).filter(|lease| !only_active || lease.state() == LeaseState::Active).ok_or_else(
                || refusal(404, if only_active { "lease not found or not active" } else { "lease not found" }),
            )?;
        if lease.tenant != token.tenant || self.fred_of(&lease) != fred {
            return Err(refusal(403, "forbidden"));
        }
        match route {
            Route::Data => self.upload(&lease, &token, request),
            Route::Status => Ok(self.lease_status(&lease, is_backend_down)),
            Route::Events => Err(refusal(501, "events not enabled")),
            Route::Restore => self.restore(&lease, request, is_backend_down),
            _ if is_backend_down => Err(backend_failure()),
            Route::Provision => self.provision_status(&lease),
            Route::Connection => self.connection(&lease),
            Route::Logs => self.logs(&lease, request),
            Route::Releases => self.releases(&lease),
            Route::Restart => self.restart(&lease, request),
            Route::Update => self.update(&lease, request),
        }
    }

    /// Only the hash is checked here. An invalid manifest is accepted, and its lease rejected afterwards.
    fn upload(&mut self, lease: &Lease, token: &Token, request: &Request) -> Reply {
        if self.faults.bite(Fault::UploadUnavailable) {
            return Err(refusal(503, "request timeout"));
        } else if self.is_billing_only(lease) {
            return Err(self.billing_only_refusal(lease));
        }
        let pending = lease.state() == LeaseState::Pending;
        let expires = pending && self.faults.bite(Fault::ExpiresMidUpload);
        if expires {
            self.expire_early(&lease.uuid);
        }
        if expires || !pending {
            return Err(refusal(404, "lease not pending"));
        } else if lease.meta_hash.is_empty() {
            return Err(refusal(400, "lease does not expect payload"));
        } else if token.hash().is_none_or(|hash| lease.meta_hash != hash) {
            return Err(unauthorized());
        }
        let payload = body(request).ok_or_else(|| refusal(400, "failed to read request body"))?;
        let mut workload = self.workload(&lease.uuid);
        if payload.is_empty() {
            return Err(refusal(400, "payload is empty"));
        } else if lease.meta_hash != sha256(payload) {
            return Err(refusal(400, "payload hash does not match meta_hash"));
        } else if self.fred_of(lease) == Fred::Second && workload.status.is_some() && workload.uploaded.is_none() {
            return Err(self.reasoned_refusal(lease, 409, "a restore is in progress", "restore_in_progress"));
        } else if workload.stored.is_some() {
            return Err(refusal(409, "payload already received"));
        }
        workload.stored = Some(self.keep_manifest(payload));
        workload.uploaded.clone_from(&workload.stored);
        workload.is_promised_retention |= self.options.retention;
        // Fred v0.13 stores an upload that meets a restore, and starts it only after the next crash.
        if workload.status.is_none() {
            self.place(lease);
            self.provision(lease, &mut workload);
        }
        self.save_workload(&lease.uuid, &workload);
        Ok(Response::new(202, ""))
    }

    pub(super) fn billing_only_refusal(&self, lease: &Lease) -> Response {
        self.reasoned_refusal(lease, 400, "lease is billing-only and does not accept a payload", "billing_only")
    }

    /// Only Fred v0.14 adds the `reason`.
    pub(super) fn reasoned_refusal(&self, lease: &Lease, status: u16, error: &str, reason: &str) -> Response {
        match self.fred_of(lease) {
            Fred::First => refusal(status, error),
            Fred::Second => front::json(status, &json!({"error": error, "code": status, "reason": reason})),
        }
    }
}

fn allow(method: Method, request: &Request) -> Result<(), Response> {
    let wrong = || front::text(405, "Method Not Allowed\n").with_header("allow", method.as_str());
    if request.method == method { Ok(()) } else { Err(wrong()) }
}

/// The body, unless it is over the limit.
fn body(request: &Request) -> Option<&[u8]> {
    Some(request.body.as_slice()).filter(|body| body.len() <= MAX_BODY_BYTES)
}

pub(super) fn json_body<T: DeserializeOwned>(request: &Request) -> Result<T, Response> {
    let object = body(request).filter(|body| body.trim_ascii_start().starts_with(b"{"));
    object.and_then(|body| serde_json::from_slice(body).ok()).ok_or_else(bad_body)
}

pub(super) fn bad_body() -> Response {
    refusal(400, "invalid request body")
}

pub(super) fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

pub(super) fn refusal(status: u16, error: &str) -> Response {
    front::json(status, &json!({"error": error, "code": status}))
}

/// All that a tenant is told when a provider's API gets no usable answer from its backend.
pub(super) fn backend_failure() -> Response {
    refusal(500, "internal server error")
}

pub(super) fn not_provisioned() -> Response {
    refusal(404, "lease not yet provisioned")
}

/// For a lease whose containers are in an engine that this handle lacks.
pub(super) fn out_of_reach() -> Response {
    refusal(503, "the sandbox cannot reach this lease's container engine")
}

fn unauthorized() -> Response {
    refusal(401, "unauthorized")
}
