//! Replays in a folder, within a limit. The oldest finished ones make way for those being written.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio::fs::File;
use tokio::io::AsyncWrite;

/// A file takes at least a block, so the limit bounds their number too.
const BLOCK: u64 = 4096;

#[derive(Debug)]
pub struct Replays {
    dir: PathBuf,
    limit: u64,
    usage: Mutex<Usage>,
}

#[derive(Debug, Default)]
struct Usage {
    bytes: u64,
    /// Each match and what its file takes, oldest first.
    finished: VecDeque<(u64, u64)>,
}

impl Replays {
    /// Takes on the replays that an earlier run left there, and no other file.
    pub fn open(dir: &Path, limit: u64) -> io::Result<Arc<Self>> {
        std::fs::create_dir_all(dir)?;
        tempfile::tempfile_in(dir)?;
        let replays = Self { dir: dir.into(), limit, usage: Mutex::default() };
        let mut found = Vec::new();
        for entry in dir.read_dir()? {
            let path = entry?.path();
            let match_id = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            if let Some(match_id) = match_id.filter(|&id| replays.path(id) == path) {
                let file = path.metadata()?;
                found.push((file.modified()?, match_id, BLOCK + file.len()));
            }
        }
        found.sort_unstable();
        let finished =
            VecDeque::from_iter(found.into_iter().map(|(_, match_id, size)| (match_id, size)));
        *replays.usage.lock() = Usage { bytes: finished.iter().map(|it| it.1).sum(), finished };
        Ok(Arc::new(replays))
    }

    pub async fn create(self: &Arc<Self>, match_id: u64) -> io::Result<Writer> {
        self.reserve(BLOCK)?;
        let share = Share { replays: self.clone(), match_id, reserved: BLOCK, used: BLOCK };
        Ok(Writer { file: File::create(self.path(match_id)).await?, share })
    }

    /// A match that ended in its lobby has none.
    pub async fn read(&self, match_id: u64) -> Option<File> {
        let file = File::open(self.path(match_id)).await.ok()?;
        (file.metadata().await.ok()?.len() > 0).then_some(file)
    }

    fn path(&self, match_id: u64) -> PathBuf {
        self.dir.join(format!("{match_id}.replay"))
    }

    fn reserve(&self, bytes: u64) -> io::Result<()> {
        let mut usage = self.usage.lock();
        while usage.bytes + bytes > self.limit {
            let full = || {
                io::Error::new(io::ErrorKind::StorageFull, "running matches fill --replay-disk-mib")
            };
            let (oldest, size) = usage.finished.pop_front().ok_or_else(full)?;
            usage.bytes -= size;
            tokio::spawn(tokio::fs::remove_file(self.path(oldest)));
        }
        usage.bytes += bytes;
        Ok(())
    }
}

#[derive(Debug)]
pub struct Writer {
    file: File,
    share: Share,
}

/// One file's part of the limit. Once it is dropped, the file may have to make way.
#[derive(Debug)]
struct Share {
    replays: Arc<Replays>,
    match_id: u64,
    reserved: u64,
    used: u64,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.replays.usage.lock().finished.push_back((self.match_id, self.reserved));
    }
}

impl AsyncWrite for Writer {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Self { file, share } = &mut *self;
        let more = (share.used + bytes.len() as u64).saturating_sub(share.reserved);
        share.replays.reserve(more)?;
        share.reserved += more;
        let written = ready!(Pin::new(file).poll_write(cx, bytes))?;
        share.used += written as u64;
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.file).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.file).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use net_support::eventually;
    use tokio::io::AsyncWriteExt;

    #[tokio::test]
    async fn old_replays_make_way_and_then_a_recording_ends() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["1.replay", "2.txt", "03.replay"] {
            std::fs::write(dir.path().join(name), [0; 50_000]).unwrap();
        }
        let replays = Replays::open(dir.path(), 100_000).unwrap();
        let mut writer = replays.create(4).await.unwrap();
        writer.write_all(&[0; 40_000]).await.unwrap();
        assert!(replays.read(1).await.is_some());

        writer.write_all(&[0; 40_000]).await.unwrap();
        eventually("the removal", async || replays.read(1).await.is_none().then_some(())).await;
        let error = writer.write_all(&[0; 40_000]).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
        assert_eq!(dir.path().read_dir().unwrap().count(), 3);
    }
}
