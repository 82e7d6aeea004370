//! A second socket to an engine, which can hold a request back so that a test sees the moment before it.

use std::{
    io::{self, Read, Write},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    path::PathBuf,
    process::Child,
    sync::{
        Arc, Mutex,
        mpsc::{Receiver, Sender, channel},
    },
    thread,
    time::Duration,
};

use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Relay {
    folder: TempDir,
    trap: Arc<Mutex<Option<Trap>>>,
}

struct Trap {
    request: &'static str,
    /// Told of the request's arrival, and then of the engine's reply.
    events: Sender<()>,
    release: Receiver<()>,
}

/// A command whose request is being held.
pub(super) struct Held {
    pub(super) child: Child,
    events: Receiver<()>,
    release: Sender<()>,
}

impl Relay {
    pub(super) fn to(engine: PathBuf) -> Self {
        let relay = Self { folder: tempfile::tempdir().unwrap(), trap: Arc::default() };
        let (listener, trap) = (UnixListener::bind(relay.socket()).unwrap(), relay.trap.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (engine, trap) = (UnixStream::connect(&engine).unwrap(), trap.clone());
                thread::spawn(move || carry(&client, &engine, &trap));
            }
        });
        relay
    }

    pub(super) fn socket(&self) -> PathBuf {
        self.folder.path().join("relay.sock")
    }

    /// Starts a command, and waits for the first request that has this text.
    pub(super) fn hold(&self, request: &'static str, start: impl FnOnce() -> Child) -> Held {
        let ((tell, events), (release, wait)) = (channel(), channel());
        *self.trap.lock().unwrap() = Some(Trap { request, events: tell, release: wait });
        let held = Held { child: start(), events, release };
        held.events.recv_timeout(PATIENCE).expect(request);
        held
    }
}

impl Held {
    /// Passes the request on, even if its sender has hung up, and waits until the engine answers.
    pub(super) fn release(self) -> Child {
        self.release.send(()).unwrap();
        self.events.recv_timeout(PATIENCE).expect("the engine's reply");
        self.child
    }
}

fn carry(client: &UnixStream, engine: &UnixStream, trap: &Mutex<Option<Trap>>) {
    let awaited = Mutex::new(None::<Sender<()>>);
    thread::scope(|scope| {
        scope.spawn(|| {
            _ = pump(engine, client, |_| _ = awaited.lock().unwrap().take().map(|events| events.send(())));
            _ = client.shutdown(Shutdown::Both);
        });
        _ = pump(client, engine, |bytes| {
            let caught = trap.lock().unwrap().take_if(|trap| String::from_utf8_lossy(bytes).contains(trap.request));
            if let Some(Trap { events, release, .. }) = caught {
                _ = events.send(());
                _ = release.recv();
                *awaited.lock().unwrap() = Some(events);
            }
        });
        _ = engine.shutdown(Shutdown::Write);
    });
}

fn pump(mut from: &UnixStream, mut to: &UnixStream, mut before: impl FnMut(&[u8])) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while let count @ 1.. = from.read(&mut buffer)? {
        before(&buffer[..count]);
        to.write_all(&buffer[..count])?;
    }
    Ok(())
}
