//! A loopback server that gives every request the same bytes.

use std::sync::{Arc, Mutex};

use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpListener,
};
use tokio_rustls::TlsAcceptor;

/// Ends a reply after which the server hangs up. Without it, the connection stays open.
pub(crate) const HANG_UP: &str = "<hang up>";

pub(crate) struct Server {
    pub(crate) port: u16,
    /// For `fred.test`, in PEM, if it speaks TLS.
    pub(crate) certificate: String,
    connections: Arc<Mutex<Vec<String>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Speaks {
    Http,
    Https,
    /// Takes `CONNECT`, and then plays the HTTPS server at the far end too.
    Proxy,
}

impl Server {
    pub(crate) async fn start(speaks: Speaks, reply: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let identity = rcgen::generate_simple_self_signed(["fred.test".to_owned()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        #[expect(deprecated, reason = "the client uses ring too")]
        let config = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls = TlsAcceptor::from(Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key).unwrap()));

        let port = listener.local_addr().unwrap().port();
        let server = Self { port, certificate: identity.cert.pem(), connections: Arc::default() };
        let (connections, reply) = (server.connections.clone(), reply.to_owned());
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                connections.lock().unwrap().push(String::new());
                let index = connections.lock().unwrap().len() - 1;
                let (connections, reply, tls) = (connections.clone(), reply.clone(), tls.clone());
                let record = move |text: &str| connections.lock().unwrap()[index].push_str(text);
                tokio::spawn(async move {
                    if speaks == Speaks::Proxy {
                        answer(&mut stream, &format!("HTTP/1.1 200 OK\r\n\r\n{HANG_UP}"), &record).await;
                    }
                    if speaks == Speaks::Http {
                        answer(stream, &reply, &record).await;
                    } else if let Ok(stream) = tls.accept(stream).await {
                        answer(stream, &reply, &record).await;
                    }
                });
            }
        });
        server
    }

    /// What was received on each connection.
    pub(crate) fn connections(&self) -> Vec<String> {
        self.connections.lock().unwrap().clone()
    }
}

async fn answer(mut stream: impl AsyncRead + AsyncWrite + Unpin, reply: &str, record: impl Fn(&str)) -> Option<()> {
    loop {
        let mut request = String::new();
        while !request.ends_with("\r\n\r\n") {
            request.push(stream.read_u8().await.ok()?.into());
        }
        let length = request.lines().find_map(|line| line.strip_prefix("content-length: "));
        for _ in 0..length.map_or(0, |length| length.parse().unwrap()) {
            request.push(stream.read_u8().await.ok()?.into());
        }
        record(&request);
        stream.write_all(reply.trim_end_matches(HANG_UP).as_bytes()).await.ok()?;
        stream.flush().await.ok()?;
        if reply.ends_with(HANG_UP) {
            return Some(());
        }
    }
}
