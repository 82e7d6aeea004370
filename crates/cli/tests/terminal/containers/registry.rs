//! A registry that, like a public one, demands a login for pushing and none for pulling.
//!
//! The registry that the engine's script starts has one rule for all requests. So this stands before it, and decides.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use super::podman::Podman;

pub(super) const HOST: &str = "127.0.0.1:5001";
pub(super) const PASSWORD: &str = "made-up-login";
/// `me:made-up-login`, as Docker stores it and sends it.
pub(super) const LOGIN: &str = "bWU6bWFkZS11cC1sb2dpbg==";
const REFUSAL: &str = r#"{"errors":[{"code":"UNAUTHORIZED","message":"authentication required"}]}"#;

#[derive(Default)]
pub(super) struct Registry {
    pub(super) is_private: AtomicBool,
    /// While this is set, a request that writes gets no answer. It is then dropped.
    pub(super) holds_writes: AtomicBool,
    /// How many requests to write have come with the login.
    pub(super) writes: AtomicUsize,
}

impl Registry {
    pub(super) fn start(podman: &Podman) -> Arc<Self> {
        let registry = Arc::new(Self::default());
        let shared = registry.clone();
        podman.inside_network(|| {
            let listener = TcpListener::bind(HOST).unwrap();
            thread::spawn(move || {
                for client in listener.incoming().flatten() {
                    let registry = shared.clone();
                    thread::spawn(move || registry.answer(client));
                }
            });
        });
        registry
    }

    fn answer(&self, mut client: TcpStream) -> io::Result<()> {
        let mut request = BufReader::new(client.try_clone()?);
        // An engine tries TLS first.
        if !request.fill_buf()?.first().is_some_and(u8::is_ascii_uppercase) {
            return client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
        }
        let head: Vec<_> = (&mut request).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let is_read = head[0].starts_with("GET") || head[0].starts_with("HEAD");
        let is_public = is_read && !self.is_private.load(SeqCst) && !head[0].contains(" /v2/ ");
        if !is_public && !head.iter().any(|line| line.ends_with(LOGIN)) {
            let headers =
                "www-authenticate: Basic realm=\"test\"\r\ncontent-type: application/json\r\nconnection: close";
            return write!(
                client,
                "HTTP/1.1 401 No\r\n{headers}\r\ncontent-length: {}\r\n\r\n{REFUSAL}",
                REFUSAL.len()
            );
        }
        if !is_read {
            self.writes.fetch_add(1, SeqCst);
            if self.holds_writes.load(SeqCst) {
                while self.holds_writes.load(SeqCst) {
                    thread::sleep(Duration::from_millis(20));
                }
                return Ok(());
            }
        }
        let mut store = TcpStream::connect("127.0.0.1:5000")?;
        write!(store, "{}\r\nconnection: close\r\n\r\n", head.join("\r\n"))?;
        let mut upload = store.try_clone()?;
        thread::spawn(move || io::copy(&mut request, &mut upload));
        io::copy(&mut store, &mut client)?;
        client.shutdown(Shutdown::Both)
    }
}
