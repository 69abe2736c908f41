//! Carries a pipe over QUIC: datagrams, and one stream of messages that each follow a 32-bit length.
//!
//! The client opens the stream, and starts it with the 64-bit id of its match.

use std::io::ErrorKind;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use futures_util::{SinkExt, StreamExt};
use lockstep_room::Lane;
use quinn::{Connection, RecvStream, SendStream, TransportConfig};
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};

use super::{Arrival, Pipe};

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

pub(crate) async fn carry(
    connection: Connection,
    (send, recv): (SendStream, RecvStream),
    pipe: Pipe,
) {
    let Pipe { mut inlet, mut batches, hangup, limits } = pipe;
    let codec = |limit| LengthDelimitedCodec::builder().max_frame_length(limit).new_codec();
    let mut stream = FramedRead::with_capacity(recv, codec(limits.message_in), BUFFER);
    let mut sink = FramedWrite::with_capacity(send, codec(limits.queued_out), BUFFER);
    inlet.announce(Arrival::Connected);
    let read = async {
        let mut known_size = None;
        loop {
            let size = connection.max_datagram_size();
            if std::mem::replace(&mut known_size, size) != size {
                inlet.announce(Arrival::DatagramSize(size.unwrap_or(0)));
            }
            for _ in 0..SIZE_CHECK_INTERVAL {
                tokio::select! {
                    message = stream.next() => match message {
                        Some(Ok(bytes)) => inlet.deliver(Lane::Reliable, bytes.freeze()).await,
                        Some(Err(error)) if error.kind() == ErrorKind::InvalidData => inlet.reject().await,
                        Some(Err(_)) | None => return,
                    },
                    Ok(bytes) = connection.read_datagram() => inlet.deliver(Lane::Datagram, bytes).await,
                }
            }
        }
    };
    // Closing a connection discards what the peer has not read. So this only ends the stream, and the peer
    // closes when it has read to there.
    let write = async {
        while let Some(mut batch) = batches.recv().await {
            for (lane, bytes) in batch.messages.drain(..) {
                match lane {
                    Lane::Reliable => sink.feed(bytes).await?,
                    Lane::Datagram => _ = connection.send_datagram(bytes),
                }
            }
            SinkExt::<bytes::Bytes>::flush(&mut sink).await?;
        }
        SinkExt::<bytes::Bytes>::close(&mut sink).await
    };
    hangup.run(read, write).await;
}
