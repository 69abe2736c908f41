//! A link over a WebSocket. Each binary message is one message of the protocol.

use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use lockstep_room::Lane;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::{Arrival, Broken, Limits, Socket};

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

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for WebSocketStream<T> {
    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<Arrival> {
        self.poll_next_unpin(cx).map(|message| match message {
            Some(Ok(Message::Binary(bytes))) => Arrival::Message(Lane::Reliable, bytes),
            Some(Ok(Message::Text(_)) | Err(Error::Capacity(_))) => Arrival::Garbage,
            // The next read answers a ping or a close.
            Some(Ok(_)) => Arrival::Control,
            Some(Err(_)) | None => Arrival::End,
        })
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Broken>> {
        self.poll_ready_unpin(cx).map_err(|_| Broken)
    }

    fn start_send(&mut self, _: Lane, bytes: Bytes) -> Result<(), Broken> {
        self.start_send_unpin(Message::Binary(bytes)).map_err(|_| Broken)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Broken>> {
        self.poll_flush_unpin(cx).map_err(|_| Broken)
    }

    fn poll_close(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Broken>> {
        self.poll_close_unpin(cx).map_err(|_| Broken)
    }
}
