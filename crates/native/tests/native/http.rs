//! Every address here leads to the test's own server, so a broken guard would dial nothing else.

use std::{
    io,
    net::IpAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use purser_native::{GuardedHttp, GuardedHttpBuilder, Proxy, Resolver};
use purser_protocol::{Http, Request, TransportFault, Trust};

use crate::server::{HANG_UP, Server, Speaks};

const OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

/// Gives every name the same addresses, which a test can change.
#[derive(Clone)]
struct Answers(Arc<Mutex<&'static str>>);

#[async_trait]
impl Resolver for Answers {
    async fn resolve(&self, _: &str) -> io::Result<Vec<IpAddr>> {
        Ok(self.0.lock().unwrap().split_whitespace().map(|address| address.parse().unwrap()).collect())
    }
}

fn answers(addresses: &'static str) -> Answers {
    Answers(Arc::new(Mutex::new(addresses)))
}

fn client(server: &Server) -> GuardedHttpBuilder {
    GuardedHttp::builder().resolver(answers("127.0.0.1")).root_certificates(server.certificate.as_bytes()).unwrap()
}

fn untrusted(origin: &str, server: &Server) -> Request {
    Request::get(format!("{origin}:{}/path?key=hunter2#end", server.port).parse().unwrap())
}

fn configured(origin: &str, server: &Server) -> Request {
    let mut request = untrusted(origin, server);
    request.trust = Trust::Configured;
    request
}

async fn outcome(http: &GuardedHttp, request: Request) -> Result<u16, TransportFault> {
    let outcome = http.send(request).await;
    assert!(!format!("{outcome:?}").contains("hunter2"), "{outcome:?}");
    outcome.map(|response| response.status).map_err(|error| error.fault)
}

#[tokio::test]
async fn a_request_arrives_whole_and_any_status_is_a_reply() {
    let server =
        Server::start(Speaks::Https, "HTTP/1.1 429 No\r\nRetry-After: 1\r\ncontent-length: 4\r\n\r\nwait").await;
    let http = client(&server).allow_loopback(true).build();
    for body in ["body", ""] {
        let request = Request::post(untrusted("https://fred.test", &server).url, "text/plain", body.into());
        let response = http.send(request.with_header("authorization", "Bearer t")).await.unwrap();
        assert_eq!((response.status, response.header("retry-after"), &*response.body), (429, Some("1"), &b"wait"[..]));
    }
    let received = server.connections().concat();
    let host = format!("host: fred.test:{}\r\n", server.port);
    for part in
        ["POST /path?key=hunter2 HTTP/1.1", &host, "authorization: Bearer t", "\r\n\r\nbody", "content-length: 0"]
    {
        assert!(received.contains(part), "{part}: {received}");
    }
}

#[tokio::test]
async fn a_strangers_url_never_connects_to_this_machine() {
    let server = Server::start(Speaks::Https, OK).await;
    for (origin, addresses) in [
        ("https://fred.test", "127.0.0.1"),
        ("https://fred.test", "::ffff:127.0.0.1"),
        ("https://127.0.0.1", ""),
        ("https://2130706433", ""),
        ("https://[::ffff:127.0.0.1]", ""),
        ("http://localhost", "127.0.0.1"),
    ] {
        let http = client(&server).resolver(answers(addresses)).build();
        assert_eq!(outcome(&http, untrusted(origin, &server)).await, Err(TransportFault::Blocked), "{origin}");
    }
    assert_eq!(server.connections().len(), 0);
}

#[tokio::test]
async fn every_address_is_judged_at_every_connection() {
    let server = Server::start(Speaks::Https, &format!("HTTP/1.1 204 OK\r\nconnection: close\r\n\r\n{HANG_UP}")).await;
    let names = answers("127.0.0.1");
    let http = client(&server).allow_loopback(true).resolver(names.clone()).build();
    assert_eq!(outcome(&http, untrusted("https://fred.test", &server)).await, Ok(204));
    *names.0.lock().unwrap() = "127.0.0.1 0.0.0.0";
    assert_eq!(outcome(&http, untrusted("https://fred.test", &server)).await, Err(TransportFault::Blocked));
    assert_eq!(server.connections().len(), 1);
}

#[tokio::test]
async fn a_stranger_cannot_use_the_connection_of_a_configured_url() {
    let server = Server::start(Speaks::Https, OK).await;
    let http = client(&server).build();
    assert_eq!(outcome(&http, configured("https://me:p%40ss@fred.test", &server)).await, Ok(200));
    assert_eq!(outcome(&http, untrusted("https://fred.test", &server)).await, Err(TransportFault::Blocked));
    assert!(server.connections()[0].contains("authorization: Basic bWU6cEBzcw=="));
}

#[tokio::test]
async fn without_the_guard_plain_http_still_stays_on_this_machine() {
    let (plain, secure) = (Server::start(Speaks::Http, OK).await, Server::start(Speaks::Https, OK).await);
    let http = client(&secure).resolver(answers("127.0.0.1 0.0.0.0")).unguarded(true).build();
    assert_eq!(outcome(&http, untrusted("https://fred.test", &secure)).await, Ok(200));
    assert_eq!(outcome(&http, untrusted("http://127.0.0.1", &plain)).await, Ok(200));
    assert_eq!(outcome(&http, untrusted("http://fred.test", &plain)).await, Err(TransportFault::Blocked));
}

#[tokio::test]
async fn every_https_request_uses_the_proxy_unless_its_host_is_excepted() {
    let proxy = Server::start(Speaks::Proxy, "HTTP/1.1 202 OK\r\ncontent-length: 0\r\n\r\n").await;
    let (server, plain) = (Server::start(Speaks::Https, OK).await, Server::start(Speaks::Http, OK).await);
    let through = |except| {
        let setting = Proxy::new(&format!("me:hunter2@127.0.0.1:{}", proxy.port), except).unwrap();
        client(&server).root_certificates(proxy.certificate.as_bytes()).unwrap().proxy(setting).allow_loopback(true)
    };
    let origin = "https://fred.test";
    for request in [configured(origin, &server), untrusted(origin, &server)] {
        assert_eq!(outcome(&through("a.test, fred.test").build(), request.clone()).await, Ok(200));
        assert_eq!(outcome(&through("*").build(), request).await, Ok(200));
    }
    assert_eq!(outcome(&through("").build(), configured("http://127.0.0.1", &plain)).await, Ok(200));
    assert_eq!(proxy.connections().len(), 0);

    assert_eq!(outcome(&through("").build(), configured(origin, &server)).await, Ok(202));
    assert_eq!(outcome(&through("").build(), untrusted(origin, &server)).await, Ok(202));
    let no_names = through("").resolver(answers("")).unguarded(true).build();
    assert_eq!(outcome(&no_names, untrusted(origin, &server)).await, Ok(202));
    assert_eq!(proxy.connections().len(), 3);
    for (received, target) in proxy.connections().iter().zip(["fred.test", "127.0.0.1", "fred.test"]) {
        assert!(received.starts_with(&format!("CONNECT {target}:{} ", server.port)), "{received}");
        assert!(received.contains("Basic bWU6aHVudGVyMg==") && received.contains("host: fred.test:"), "{received}");
    }
    assert!(!format!("{:?}", through("").build()).contains("hunter2"));
    assert!(Proxy::new("socks5://127.0.0.1", "").is_err() && Proxy::new("", "").is_err());
}

#[tokio::test]
async fn a_proxy_is_asked_for_nothing_that_the_guard_has_not_passed() {
    let proxy = Server::start(Speaks::Proxy, OK).await;
    // A proxy that is known by a name other than `localhost` counts as another machine's.
    for (proxy_host, allows_loopback, addresses, fault) in [
        ("127.0.0.1", false, "127.0.0.1", TransportFault::Blocked),
        ("127.0.0.1", true, "127.0.0.1 0.0.0.0", TransportFault::Blocked),
        ("127.0.0.1", true, "", TransportFault::UnknownHost),
        ("proxy.test", true, "127.0.0.1", TransportFault::Blocked),
    ] {
        let setting = Proxy::new(&format!("http://{proxy_host}:{}", proxy.port), "").unwrap();
        let http = client(&proxy).proxy(setting).allow_loopback(allows_loopback).resolver(answers(addresses)).build();
        assert_eq!(outcome(&http, untrusted("https://fred.test", &proxy)).await, Err(fault), "{addresses}");
    }
    assert_eq!(proxy.connections().len(), 0);
}

#[tokio::test]
async fn a_certificate_must_be_trusted_and_for_the_name() {
    let server = Server::start(Speaks::Https, OK).await;
    let unaware = GuardedHttp::builder().resolver(answers("127.0.0.1"));
    for (http, origin) in [(unaware, "https://fred.test"), (client(&server), "https://other.test")] {
        let error = http.build().send(configured(origin, &server)).await.unwrap_err();
        assert!(error.fault == TransportFault::Other && error.message.contains("certificate"), "{error:?}");
    }
    assert!(GuardedHttp::builder().root_certificates(b"not PEM").is_err());
    let from_windows = format!("\u{feff}{}", server.certificate.replace('\n', "\r\n"));
    let aware = GuardedHttp::builder().resolver(answers("127.0.0.1")).root_certificates(from_windows.as_bytes());
    assert_eq!(outcome(&aware.unwrap().build(), configured("https://fred.test", &server)).await, Ok(200));
}

#[tokio::test]
async fn a_bad_reply_is_classified_and_never_asked_for_twice() {
    let chunked = "HTTP/1.1 500 No\r\ntransfer-encoding: chunked\r\n\r\n4\r\nabcd\r\n4\r\nabcd\r\n";
    for (reply, expected) in [
        (format!("{chunked}0\r\n\r\n"), Ok(500)),
        (format!("{chunked}1\r\na\r\n"), Err(TransportFault::TooLarge)),
        ("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n".to_owned(), Err(TransportFault::TooLarge)),
        ("HTTP/1.1 307 Go\r\nlocation: /a\r\ncontent-length: 0\r\n\r\n".to_owned(), Err(TransportFault::Blocked)),
        (format!("HTTP/1.1 200 OK\r\ncontent-length: 8\r\n\r\nabc{HANG_UP}"), Err(TransportFault::Reset)),
        (HANG_UP.to_owned(), Err(TransportFault::Reset)),
        ("not HTTP\r\n\r\n".to_owned(), Err(TransportFault::Other)),
    ] {
        let server = Server::start(Speaks::Http, &reply).await;
        let mut request = configured("http://127.0.0.1", &server);
        request.max_reply_bytes = 8;
        assert_eq!(outcome(&GuardedHttp::default(), request).await, expected, "{reply}");
        assert_eq!(server.connections().concat().matches("GET ").count(), 1, "{reply}");
    }
}

#[tokio::test]
async fn one_deadline_covers_the_headers_and_the_body() {
    for reply in ["", "HTTP/1.1 200 OK\r\ncontent-length: 8\r\n\r\nabc"] {
        let server = Server::start(Speaks::Http, reply).await;
        let mut request = configured("http://127.0.0.1", &server);
        request.timeout = Duration::from_millis(100);
        assert_eq!(outcome(&GuardedHttp::default(), request).await, Err(TransportFault::TimedOut));
    }
}

#[tokio::test]
async fn a_request_that_cannot_start_says_why() {
    let server = Server::start(Speaks::Http, OK).await;
    let http = client(&server).resolver(answers("")).build();
    assert_eq!(outcome(&http, untrusted("https://fred.test", &server)).await, Err(TransportFault::UnknownHost));
    let forged = configured("http://127.0.0.1", &server).with_header("a", "hunter2\r\nb: c");
    assert_eq!(outcome(&http, forged).await, Err(TransportFault::Other));

    // Bound, so that the port is ours, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let mut request = configured("http://127.0.0.1", &server);
    request.url.set_port(Some(socket.local_addr().unwrap().port())).unwrap();
    assert_eq!(outcome(&http, request).await, Err(TransportFault::Refused));
}
