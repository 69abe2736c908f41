//! A link over QUIC: datagrams, and one stream of messages that each follow a 32-bit length.
//!
//! The client opens the stream, and starts it with the 64-bit id of its match.

use std::io::ErrorKind;
use std::sync::Arc;
use std::task::{Context, Poll};

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, SelectAll, select_all};
use futures_util::{SinkExt, StreamExt};
use lockstep_room::Lane;
use quinn::{Connection, RecvStream, SendStream, TransportConfig};
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};

use super::{Arrival, Broken, Limits, Socket};

pub(crate) const ALPN: &[u8] = b"lockstep";
const BUFFER: usize = 1 << 10;
/// The largest datagram follows the path. Asking for it takes a lock, so that is done once in so many reads.
const SIZE_CHECK_INTERVAL: usize = 64;

/// What a client pins.
pub(crate) fn fingerprint(certificate: &[u8]) -> String {
    hex::encode(digest(&SHA256, certificate))
}

/// It has no keep-alive, since rooms and clients send their own, and no idle timeout, since they notice
/// silence by their own settings: a client may load a world for minutes.
pub(crate) fn transport(peer_streams: u8) -> Arc<TransportConfig> {
    let mut config = TransportConfig::default();
    config.max_idle_timeout(None);
    // By default a peer may open 200 streams, and fill a buffer of over 1 MB for each.
    config.max_concurrent_bidi_streams(peer_streams.into()).max_concurrent_uni_streams(0u8.into());
    // An old datagram is of no use, and a full buffer drops its oldest.
    config.datagram_send_buffer_size(16 << 10).datagram_receive_buffer_size(Some(64 << 10));
    Arc::new(config)
}

pub(crate) struct Quic {
    connection: Connection,
    datagrams: BoxStream<'static, Bytes>,
    /// A set of one, since a set polls only what has been woken, and most wakes are for datagrams.
    stream: SelectAll<FramedRead<RecvStream, LengthDelimitedCodec>>,
    sink: FramedWrite<SendStream, LengthDelimitedCodec>,
    datagram_size: usize,
    reads: usize,
}

impl Quic {
    pub(crate) fn new(
        connection: Connection,
        (send, recv): (SendStream, RecvStream),
        limits: Limits,
    ) -> Self {
        let codec = |limit| LengthDelimitedCodec::builder().max_frame_length(limit).new_codec();
        let next = |connection: Connection| async move {
            Some((connection.read_datagram().await.ok()?, connection))
        };
        Self {
            datagrams: stream::unfold(connection.clone(), next).fuse().boxed(),
            connection,
            stream: select_all([FramedRead::with_capacity(recv, codec(limits.message_in), BUFFER)]),
            sink: FramedWrite::with_capacity(send, codec(limits.queued_out), BUFFER),
            datagram_size: 0,
            reads: 0,
        }
    }
}

impl Socket for Quic {
    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<Arrival> {
        self.reads = (self.reads + 1) % SIZE_CHECK_INTERVAL;
        if self.reads == 1 {
            let size = self.connection.max_datagram_size().unwrap_or(0);
            if std::mem::replace(&mut self.datagram_size, size) != size {
                return Poll::Ready(Arrival::DatagramSize(size));
            }
        }
        if let Poll::Ready(Some(bytes)) = self.datagrams.poll_next_unpin(cx) {
            return Poll::Ready(Arrival::Message(Lane::Datagram, bytes));
        }
        self.stream.poll_next_unpin(cx).map(|message| match message {
            Some(Ok(bytes)) => Arrival::Message(Lane::Reliable, bytes.freeze()),
            Some(Err(error)) if error.kind() == ErrorKind::InvalidData => Arrival::Garbage,
            Some(Err(_)) | None => Arrival::End,
        })
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Broken>> {
        SinkExt::<Bytes>::poll_ready_unpin(&mut self.sink, cx).map_err(|_| Broken)
    }

    fn start_send(&mut self, lane: Lane, bytes: Bytes) -> Result<(), Broken> {
        match lane {
            Lane::Reliable => self.sink.start_send_unpin(bytes).map_err(|_| Broken)?,
            Lane::Datagram => _ = self.connection.send_datagram(bytes),
        }
        Ok(())
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Broken>> {
        SinkExt::<Bytes>::poll_flush_unpin(&mut self.sink, cx).map_err(|_| Broken)
    }

    /// Closing a connection discards what the peer has not read. So this only ends the stream, and the peer closes
    /// when it has read to there.
    fn poll_close(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Broken>> {
        SinkExt::<Bytes>::poll_close_unpin(&mut self.sink, cx).map_err(|_| Broken)
    }
}
