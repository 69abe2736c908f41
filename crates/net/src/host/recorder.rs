//! Writes a replay on a task of its own, so that no disk holds up a tick.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use metrics::counter;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tracing::{Instrument, warn};

/// So many bytes may wait for the writer. One piece counts for at most half, so any keyframe fits.
const BACKLOG: usize = 32 << 20;
/// How long the writer has for what is left when the room has finished.
const LAST_WRITES: Duration = Duration::from_secs(30);

/// A piece, or `None` where the writer had fallen too far behind to be given one.
type Piece = Option<(Vec<u8>, OwnedSemaphorePermit)>;

#[derive(Debug)]
pub(crate) struct Recorder {
    pieces: Option<mpsc::UnboundedSender<Piece>>,
    credit: Arc<Semaphore>,
    task: JoinHandle<io::Result<()>>,
}

impl Recorder {
    pub(super) fn spawn(writer: impl AsyncWrite + Send + 'static) -> Self {
        let (sender, pieces) = mpsc::unbounded_channel();
        let task = async {
            write(writer, pieces).await.inspect_err(|error| {
                warn!(%error, "the replay ends here");
                counter!("lockstep_replays_cut_total").increment(1);
            })
        };
        let task = tokio::spawn(task.in_current_span());
        Self { pieces: Some(sender), credit: Arc::new(Semaphore::new(BACKLOG)), task }
    }

    pub(super) fn append(&mut self, bytes: &[u8]) {
        let Some(pieces) = &self.pieces else {
            return;
        };
        let credit =
            self.credit.clone().try_acquire_many_owned(bytes.len().min(BACKLOG / 2) as u32);
        let piece = credit.ok().map(|credit| (bytes.to_vec(), credit));
        if piece.is_none() | pieces.send(piece).is_err() {
            self.pieces = None;
        }
    }

    pub(super) async fn finish(mut self) -> io::Result<()> {
        self.pieces = None;
        let result = timeout(LAST_WRITES, &mut self.task).await;
        self.task.abort();
        result??
    }
}

async fn write(
    writer: impl AsyncWrite,
    mut pieces: mpsc::UnboundedReceiver<Piece>,
) -> io::Result<()> {
    let mut writer = std::pin::pin!(writer);
    while let Some(piece) = pieces.recv().await {
        let (bytes, _credit) =
            piece.ok_or_else(|| io::Error::other("the writer fell too far behind"))?;
        writer.write_all(&bytes).await?;
        writer.flush().await?;
    }
    writer.shutdown().await
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::io::AsyncReadExt;

    #[tokio::test]
    async fn a_writer_that_falls_behind_gets_a_beginning_with_no_gap() {
        let (writer, mut disk) = tokio::io::duplex(1 << 20);
        let mut recorder = Recorder::spawn(writer);
        [10, 10, 10, 10, 1].into_iter().for_each(|size| recorder.append(&vec![0; size << 20]));
        let mut file = Vec::new();
        let (result, _) = tokio::join!(recorder.finish(), disk.read_to_end(&mut file));
        assert_eq!(result.unwrap_err().to_string(), "the writer fell too far behind");
        assert_eq!(file.len(), 30 << 20);
    }

    #[tokio::test(start_paused = true)]
    async fn a_writer_that_hangs_is_given_up() {
        let (writer, _disk) = tokio::io::duplex(1);
        let mut recorder = Recorder::spawn(writer);
        recorder.append(b"two");
        assert_eq!(recorder.finish().await.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }
}
