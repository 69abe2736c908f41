//! Carries one WebSocket to the host. A binary message is one message of the reliable lane.

use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::Receiver;
use std::{io, thread};

use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Message, WebSocket};

use crate::door::Door;

/// Far more than a client of this game sends at once.
const MAX_MESSAGE: Option<usize> = Some(1 << 20);

/// Reads until the connection closes. Another thread writes, so the room never waits on a peer.
pub fn carry(stream: TcpStream, door: &Door) -> io::Result<()> {
    stream.set_nodelay(true)?;
    // From here on the room decides how long a peer may be silent.
    stream.set_read_timeout(None)?;
    let mut reader = open(stream.try_clone()?);
    let (connection, queue) = door.connect();
    thread::spawn(move || write(open(stream), queue));

    while let Ok(message) = reader.read() {
        match message {
            Message::Binary(bytes) => connection.send(bytes),
            Message::Close(_) => break,
            _ => {}
        }
    }
    Ok(())
}

/// Writes until the host drops its end of the queue, and then closes the connection.
fn write(mut socket: WebSocket<TcpStream>, queue: Receiver<Vec<u8>>) {
    if queue.into_iter().all(|bytes| socket.send(Message::binary(bytes)).is_ok()) {
        _ = socket.close(None);
    }
    _ = socket.get_ref().shutdown(Shutdown::Write);
}

fn open(stream: TcpStream) -> WebSocket<TcpStream> {
    let config =
        WebSocketConfig::default().max_message_size(MAX_MESSAGE).max_frame_size(MAX_MESSAGE);
    WebSocket::from_raw_socket(stream, Role::Server, Some(config))
}
