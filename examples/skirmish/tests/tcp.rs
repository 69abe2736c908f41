//! The framing and the limits of the TCP transport, on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use lockstep_room::{Client, ClientConfig, ClientOutput, Message, Ticket};
use skirmish::game::World;
use skirmish::tcp::{MAX_UNSENT, Tcp};

/// A listening end that takes up to 100 bytes, and the other end of its connection 1.
fn pair() -> (Tcp, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let peer = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let mut tcp = Tcp::listen(listener, 100).unwrap();
    expect(&mut tcp, &[Message::connected(1)]);
    (tcp, peer)
}

#[track_caller]
fn expect(tcp: &mut Tcp, messages: &[Message<'_>]) {
    let (start, mut heard) = (Instant::now(), Vec::new());
    while heard.len() < messages.len() && start.elapsed().as_secs() < 60 {
        tcp.wait(Duration::from_secs(1), |message| heard.push(format!("{message:?}")));
    }
    assert_eq!(heard, messages.iter().map(|it| format!("{it:?}")).collect::<Vec<_>>());
}

/// Sends a client's hello on connection 1 until `total` bytes are queued, and returns them.
fn send_hellos(tcp: &mut Tcp, total: usize) -> Vec<u8> {
    let config = ClientConfig::builder(Ticket::new([1; 16])).build().unwrap();
    let mut client = Client::new(config, World::default());
    assert!(matches!(client.poll(Duration::ZERO), ClientOutput::Connect(1)));
    client.handle(Message::connected(1));
    let ClientOutput::Send(hello) = client.poll(Duration::ZERO) else { panic!("no hello") };
    let mut stream = Vec::new();
    while stream.len() < total {
        tcp.send(hello);
        stream.extend((hello.bytes.len() as u32).to_le_bytes());
        stream.extend(hello.bytes);
    }
    stream
}

#[test]
fn messages_come_whole_however_the_stream_is_cut() {
    let (mut tcp, mut peer) = pair();
    peer.write_all(&[1, 0, 0, 0, 7, 0, 0, 0, 0, 100, 0]).unwrap();
    expect(&mut tcp, &[Message::received(1, &[7]), Message::received(1, &[])]);
    peer.write_all(&[0, 0, 7]).unwrap();
    tcp.wait(Duration::from_millis(10), |message| panic!("half a message gave {message:?}"));
    peer.write_all(&[7; 99]).unwrap();
    drop(peer);
    expect(&mut tcp, &[Message::received(1, &[7; 100]), Message::disconnected(1)]);
}

#[test]
fn a_length_over_the_limit_ends_the_connection_before_its_bytes_come() {
    let (mut tcp, mut peer) = pair();
    peer.write_all(&[101, 0, 0, 0]).unwrap();
    expect(&mut tcp, &[Message::disconnected(1)]);
}

#[test]
fn a_peer_that_never_reads_blocks_nothing_and_is_cut_off() {
    let (mut tcp, _peer) = pair();
    // The kernel's buffers take some first.
    let cut_off = (0..16).any(|_| {
        send_hellos(&mut tcp, MAX_UNSENT / 2);
        let mut heard = String::new();
        tcp.wait(Duration::ZERO, |message| heard = format!("{message:?}"));
        heard == format!("{:?}", Message::disconnected(1))
    });
    assert!(cut_off);
}

#[test]
fn what_was_sent_before_a_close_arrives() {
    let (mut tcp, mut peer) = pair();
    peer.write_all(b"never handled").unwrap();
    let sent = send_hellos(&mut tcp, 1000);
    tcp.close(1);
    tcp.wait(Duration::ZERO, |message| panic!("a closed connection gave {message:?}"));
    let mut received = Vec::new();
    peer.read_to_end(&mut received).unwrap();
    assert_eq!(received, sent);
}
