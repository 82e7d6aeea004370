//! The relay. It joins devices' sockets to their machine's, stores nothing and can read nothing that they say.

mod device;
mod http;
mod machine;
mod rate;

use std::{
    collections::HashMap,
    convert::Infallible,
    io,
    net::SocketAddr,
    num::NonZeroU32,
    sync::{Arc, Mutex},
    time::Duration,
};

use secrecy::SecretString;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::Semaphore,
    task::JoinSet,
    time::sleep,
};
use tokio_tungstenite::WebSocketStream;

use self::machine::Machine;
use crate::MachineId;

/// A socket that sends nothing, or takes nothing, for this long is closed.
const SILENCE: Duration = Duration::from_secs(60);
const BACKLOG: u32 = 4096;

type Socket = WebSocketStream<TcpStream>;

/// What a relay allows.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// What a machine must send to register. Devices need none.
    pub token: Option<SecretString>,
    /// Of machines, devices and plain requests together.
    pub max_connections: NonZeroU32,
    /// Devices connected to one machine at a time.
    pub max_devices: NonZeroU32,
    /// The mebibytes that are read from one connection in a second.
    pub rate: NonZeroU32,
}

impl Default for Settings {
    fn default() -> Self {
        let count = |value| NonZeroU32::new(value).expect("defaults are not zero");
        Self { token: None, max_connections: count(10_000), max_devices: count(32), rate: count(64) }
    }
}

/// A relay that is listening. It answers once [`Self::run`] is awaited.
pub struct Relay {
    listener: TcpListener,
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    settings: Settings,
    machines: Mutex<HashMap<MachineId, Arc<Machine>>>,
}

impl Relay {
    /// Listens, and raises this process's limit on open files to what the settings need.
    pub fn bind(address: SocketAddr, settings: Settings) -> io::Result<Self> {
        #[cfg(unix)]
        make_room_for_files(settings.max_connections.get().into());
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        #[cfg(unix)]
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;
        let shared = Arc::new(Shared { settings, machines: Mutex::default() });
        Ok(Self { address: listener.local_addr()?, listener, shared })
    }

    /// Where it listens, such as `http://127.0.0.1:8792`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Serves until it is dropped, which closes every connection.
    pub async fn run(self) -> Infallible {
        let places = Arc::new(Semaphore::new(self.shared.settings.max_connections.get() as usize));
        let mut connections = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                accepted = self.listener.accept() => accepted,
                Some(_) = connections.join_next() => continue,
            };
            let Ok((stream, _)) = accepted else {
                // The system is out of files or memory, and would say so again at once.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let Ok(place) = places.clone().try_acquire_owned() else {
                http::turn_away(stream);
                continue;
            };
            let shared = self.shared.clone();
            connections.spawn(async move {
                http::serve(stream, &shared).await;
                drop(place);
            });
        }
    }
}

#[cfg(unix)]
fn make_room_for_files(connections: u64) {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};

    let wanted = connections + 64;
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && soft < wanted
    {
        // If this fails, connections past the system's limit wait to be accepted.
        _ = setrlimit(Resource::RLIMIT_NOFILE, wanted.min(hard), hard);
    }
}
