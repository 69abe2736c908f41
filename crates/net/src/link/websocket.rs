//! Carries a pipe over a WebSocket. Each binary message is one message of the protocol.

use futures_util::{SinkExt, StreamExt};
use lockstep_room::Lane;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::{Arrival, Limits, Pipe};

/// tungstenite's default is 128 KiB, which it allocates for each socket and clears for each read.
const READ_BUFFER: usize = 2 << 10;
/// A batch of up to this size takes one write.
const WRITE_BUFFER: usize = 32 << 10;

pub(crate) fn config(limits: Limits) -> WebSocketConfig {
    WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER)
        .write_buffer_size(WRITE_BUFFER)
        // Answers to pings would pile up there without end.
        .max_write_buffer_size(limits.queued_out.saturating_add(2 * WRITE_BUFFER))
        .max_message_size(Some(limits.message_in))
        .max_frame_size(Some(limits.message_in))
}

pub(crate) async fn carry(
    socket: WebSocketStream<impl AsyncRead + AsyncWrite + Unpin>,
    pipe: Pipe,
) {
    let Pipe { mut inlet, mut batches, hangup, .. } = pipe;
    let (mut sink, mut stream) = socket.split();
    inlet.announce(Arrival::Connected);
    let read = async {
        loop {
            match stream.next().await {
                Some(Ok(Message::Binary(bytes))) => inlet.deliver(Lane::Reliable, bytes).await,
                Some(Ok(Message::Text(_)) | Err(Error::Capacity(_))) => inlet.reject().await,
                // The next read answers a ping or a close.
                Some(Ok(control)) => inlet.charge(control.len()).await,
                Some(Err(_)) | None => return,
            }
        }
    };
    let write = async move {
        while let Some(mut batch) = batches.recv().await {
            for (_, bytes) in batch.messages.drain(..) {
                sink.feed(Message::Binary(bytes)).await?;
            }
            sink.flush().await?;
        }
        sink.close().await
    };
    hangup.run(read, write).await;
}
