//! Anonymous reads from one repository of an OCI registry.

use http_auth::ChallengeParser;
use purser_protocol::{Http, Request, Response, manifest::ImageRef, text::clean_to};
use serde::Deserialize;
use url::{Origin, Url};

use super::{
    DEADLINE,
    inspect::{ImageLookupFailure, ImageRefusal},
};

/// What a registry must accept as a manifest. An image's configuration is held to the same.
const MAX_DOCUMENT: usize = 4 << 20;
const MAX_TOKEN_REPLY: usize = 64 << 10;
const MAX_HOPS: usize = 6;
const ACCEPTED: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json, */*";

pub(crate) struct Repository<'a> {
    http: &'a dyn Http,
    path: &'a str,
    base: String,
    /// With the one origin that asked for it, and may see it.
    token: Option<(Origin, String)>,
}

impl<'a> Repository<'a> {
    pub(crate) fn of(image: &'a ImageRef, http: &'a dyn Http) -> Self {
        let host = if image.registry() == "docker.io" { "registry-1.docker.io" } else { image.registry() };
        // Engines pull from these in plain HTTP. Whether they may be called at all is the guard's to say.
        let is_local = |name| host.strip_prefix(name).is_some_and(|port| port.is_empty() || port.starts_with(':'));
        let scheme = if ["localhost", "127.0.0.1", "[::1]"].into_iter().any(is_local) { "http" } else { "https" };
        Self { http, path: image.path(), base: format!("{scheme}://{host}/v2/{}", image.path()), token: None }
    }

    /// The body at a route such as `manifests/1.0`. Each hop is a request of its own, so the guard judges each.
    pub(crate) async fn get(&mut self, route: &str) -> Result<Vec<u8>, ImageLookupFailure> {
        let mut url = Url::parse(&format!("{}/{route}", self.base)).map_err(|_| unknown("its name is not a host's"))?;
        for _ in 0..MAX_HOPS {
            let mut request = limited(url.clone(), MAX_DOCUMENT).with_header("accept", ACCEPTED);
            request.reports_redirect = true;
            let token = self.token.as_ref().filter(|(origin, _)| *origin == url.origin());
            if let Some((_, token)) = token {
                request = request.with_header("authorization", format!("Bearer {token}"));
            }
            let had_token = token.is_some();
            let reply = self.send(request).await?;
            match (reply.status, self.token_url(&reply)) {
                (200, _) => return Ok(reply.body),
                (301..=303 | 307 | 308, _) => {
                    let next = reply.header("location").and_then(|location| url.join(location).ok());
                    url = next.ok_or_else(|| unknown("it answered with a redirect that leads nowhere"))?;
                }
                (401, Some(issuer)) if !had_token => self.token = Some((url.origin(), self.fetch_token(issuer).await?)),
                _ => return Err(refusal(&reply)),
            }
        }
        Err(unknown("it answered with too many redirects"))
    }

    /// Where a `Bearer` challenge says that a token is to be had.
    fn token_url(&self, reply: &Response) -> Option<Url> {
        let mut challenges = ChallengeParser::new(reply.header("www-authenticate")?).map_while(Result::ok);
        let challenge = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
        let parameter = |name: &str| {
            let found = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        let mut url = Url::parse(&parameter("realm")?).ok()?;
        let scope = parameter("scope").unwrap_or_else(|| format!("repository:{}:pull", self.path));
        let service = parameter("service").map(|service| ("service", service));
        url.query_pairs_mut().extend_pairs(service).append_pair("scope", &scope);
        Some(url)
    }

    async fn fetch_token(&self, issuer: Url) -> Result<String, ImageLookupFailure> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let reply = self.send(limited(issuer, MAX_TOKEN_REPLY)).await?;
        if reply.status != 200 {
            return Err(refusal(&reply));
        }
        let grant = serde_json::from_slice::<Grant>(&reply.body).ok();
        let mut tokens = grant.into_iter().flat_map(|grant| [grant.token, grant.access_token]).flatten();
        let fits_a_header = |token: &String| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        tokens.find(fits_a_header).ok_or_else(|| unknown("it gave no usable token"))
    }

    async fn send(&self, request: Request) -> Result<Response, ImageLookupFailure> {
        self.http.send(request).await.map_err(|error| unknown(&clean_to(&error.message, 300)))
    }
}

fn limited(url: Url, max_reply_bytes: usize) -> Request {
    let mut request = Request::get(url);
    request.timeout = DEADLINE;
    request.max_reply_bytes = max_reply_bytes;
    request
}

/// Only a registry's own error code condemns an image: a bare status may be a proxy's.
fn refusal(reply: &Response) -> ImageLookupFailure {
    #[derive(Default, Deserialize)]
    struct Body {
        errors: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        code: String,
    }
    let Body { errors } = serde_json::from_slice(&reply.body).unwrap_or_default();
    match (reply.status, errors.first().map(|entry| entry.code.as_str())) {
        (404, Some("MANIFEST_UNKNOWN" | "NAME_UNKNOWN" | "NOT_FOUND")) => {
            ImageLookupFailure::Refused(ImageRefusal::Missing)
        }
        (401 | 403, Some("UNAUTHORIZED" | "DENIED")) => ImageLookupFailure::Refused(ImageRefusal::Private),
        (status, _) => unknown(&format!("it answered with HTTP {status}")),
    }
}

pub(super) fn unknown(why: &str) -> ImageLookupFailure {
    ImageLookupFailure::Unknown(why.to_owned())
}
