//! The relay's limits, and what it does for slow devices and moved machines.

use std::{num::NonZeroU32, time::Duration};

use futures_util::{SinkExt, StreamExt};
use purser_relay::{
    Scope, Secret,
    relay::Settings,
    wire::{ChannelId, Envelope, MAX_SEALED_BYTES, registration::RegistrationKey},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message as Frame, protocol::Role},
};

use crate::world::{World, dialler, read_in_order, start_relay};

/// A proxy that sends each new connection to the relay that is named then, and passes nothing while none is.
async fn proxy(first: &str) -> (String, watch::Sender<Option<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (control, target) = watch::channel(Some(first.to_owned()));
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let mut target = target.clone();
            let Some(relay) = target.borrow().clone() else { continue };
            tokio::spawn(async move {
                let mut far = connect(&relay).await;
                tokio::select! {
                    _ = copy_bidirectional(&mut near, &mut far) => {}
                    () = async { drop(target.wait_for(Option::is_none).await) } => std::future::pending().await,
                }
            });
        }
    });
    (url, control)
}

async fn connect(relay: &str) -> TcpStream {
    TcpStream::connect(relay.strip_prefix("http://").unwrap()).await.unwrap()
}

/// Asks for a WebSocket, and gives the status line.
async fn ask(socket: &mut TcpStream, path: &str) -> String {
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a";
    socket.write_all(format!("GET {path} HTTP/1.1\r\nHost: relay\r\n{upgrade}\r\n\r\n").as_bytes()).await.unwrap();
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(socket.read_u8().await.unwrap());
    }
    String::from_utf8(head).unwrap().lines().next().unwrap().to_owned()
}

async fn device_socket(relay: &str, key: &RegistrationKey) -> WebSocketStream<TcpStream> {
    let mut socket = connect(relay).await;
    assert!(ask(&mut socket, &format!("/v1/{}?role=device", key.machine())).await.contains("101"));
    WebSocketStream::from_raw_socket(socket, Role::Client, None).await
}

async fn close_code(mut socket: WebSocketStream<TcpStream>) -> Option<u16> {
    while let Some(Ok(frame)) = socket.next().await {
        if let Frame::Close(close) = frame {
            return close.map(|close| close.code.into());
        }
    }
    None
}

fn new_key() -> RegistrationKey {
    RegistrationKey::new(&Secret::random())
}

#[tokio::test]
async fn registering_takes_the_token_and_the_machines_own_key() {
    let mut settings = Settings::default();
    settings.token = Some("s3cret".into());
    let relay = start_relay(settings).parse().unwrap();
    let (owner, stranger) = (new_key(), new_key());
    let register = async |key: &RegistrationKey, token: Option<&str>| {
        let socket = key.register(owner.machine(), &dialler(), &relay, token.map(Into::into).as_ref()).await;
        socket.map(drop).map_err(|problem| problem.code)
    };
    assert_eq!(register(&owner, None).await, Err("UNAUTHORIZED".to_owned()));
    assert_eq!(register(&owner, Some("s3cres")).await, Err("UNAUTHORIZED".to_owned()));
    assert!(register(&stranger, Some("s3cret")).await.is_err());
    assert_eq!(register(&owner, Some("s3cret")).await, Ok(()));
}

/// That address leads to the same relay, and does not count as loopback.
#[tokio::test]
async fn the_token_is_not_sent_in_clear_beyond_loopback() {
    let relay = start_relay(Settings::default()).replace("127.0.0.1", "0.0.0.0").parse().unwrap();
    let key = new_key();
    let outcome = key.register(key.machine(), &dialler(), &relay, Some(&"s3cret".into())).await;
    assert_eq!(outcome.err().unwrap().code, "RELAY_INSECURE");
}

#[tokio::test]
async fn it_has_a_health_route_no_page_and_a_limit_on_connections() {
    let mut settings = Settings::default();
    settings.max_connections = NonZeroU32::new(2).unwrap();
    let relay = start_relay(settings);
    let (mut first, mut second, mut third) = (connect(&relay).await, connect(&relay).await, connect(&relay).await);
    assert!(ask(&mut first, "/health").await.contains("200"));
    assert!(ask(&mut second, "/").await.contains("404"));
    let mut answer = String::new();
    third.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 503"), "{answer}");
}

#[tokio::test]
async fn a_device_is_told_why_it_is_closed() {
    let mut settings = Settings::default();
    settings.max_devices = NonZeroU32::MIN;
    let (relay, key) = (start_relay(settings), new_key());
    assert_eq!(close_code(device_socket(&relay, &key).await).await, Some(4404));

    let mut machine = key.register(key.machine(), &dialler(), &relay.parse().unwrap(), None).await.unwrap();
    let first = device_socket(&relay, &key).await;
    machine.next().await.unwrap().unwrap();
    assert_eq!(close_code(device_socket(&relay, &key).await).await, Some(4429));
    drop(machine);
    assert_eq!(close_code(first).await, Some(4404));
}

#[tokio::test]
async fn a_frame_past_the_limit_or_past_the_credit_ends_only_that_device() {
    let (relay, key) = (start_relay(Settings::default()), new_key());
    let mut machine = key.register(key.machine(), &dialler(), &relay.parse().unwrap(), None).await.unwrap();
    let envelope = |frame: Option<Result<Frame, _>>| Envelope::decode(&frame.unwrap().unwrap().into_data()).unwrap();
    let mut loud = device_socket(&relay, &key).await;
    loud.send(Frame::binary(vec![0; MAX_SEALED_BYTES + 1])).await.unwrap();
    assert_eq!(envelope(machine.next().await), Envelope::Open(ChannelId(1)));
    assert_eq!(envelope(machine.next().await), Envelope::Close(ChannelId(1)));

    let deaf = device_socket(&relay, &key).await;
    assert_eq!(envelope(machine.next().await), Envelope::Open(ChannelId(2)));
    let (mut sink, mut stream) = machine.split();
    tokio::spawn(async move { while stream.next().await.is_some() {} });
    for _ in 0..300 {
        let data = Envelope::Data(ChannelId(2), vec![0; MAX_SEALED_BYTES].into());
        sink.send(Frame::Binary(data.encode())).await.unwrap();
    }
    assert_eq!(close_code(deaf).await, Some(1000));
}

#[tokio::test]
async fn a_stalled_device_or_reader_holds_up_nobody() {
    let world = World::start().await;
    let (slow_link, control) = proxy(&world.relay).await;
    let (stalled, other) = (world.pair_through(&slow_link, Scope::Watch).await, world.pair(Scope::Watch).await);
    let mut streams = Vec::new();
    for _ in 0..8 {
        streams.push(stalled.events("flood-100000000").await);
    }
    control.send_replace(None);

    let mut unread = other.events("flood-3000").await;
    assert_eq!(read_in_order(&mut other.events("flood-10000").await, 0).await, 10_000);
    assert_eq!(read_in_order(&mut unread, 0).await, 3000);
}

#[tokio::test]
async fn a_machine_moves_to_the_relay_that_its_devices_are_now_sent_to() {
    let [stand_in, returned] = [(); 2].map(|()| start_relay(Settings::default()));
    let (balancer, control) = proxy(&stand_in).await;
    let world = World::on(balancer, |options| options.place_check_every = Duration::from_millis(50)).await;
    world.pair(Scope::Watch).await;
    control.send_replace(Some(returned));
    assert_eq!(world.pair(Scope::Watch).await.send("GET", "/capabilities", None, "").await.status, 200);
}
