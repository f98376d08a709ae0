//! Joins small chunks. A controller sends 8 kB at a time, and writing each by itself costs both ends a system call.

use std::{io, time::Duration};

use bytes::{Bytes, BytesMut};
use futures::{Stream, TryStreamExt, stream};
use tokio::time::Instant;

const WANTED_BYTES: usize = 256 << 10;
/// A slow source must not make the receiver think that the connection is dead.
const LONGEST_GATHERING: Duration = Duration::from_millis(100);

pub(crate) fn gathered(chunks: impl Stream<Item = io::Result<Bytes>> + Unpin) -> impl Stream<Item = io::Result<Bytes>> {
    stream::try_unfold(futures::StreamExt::fuse(chunks), |mut chunks| async move {
        let began = Instant::now();
        let mut joined = BytesMut::with_capacity(WANTED_BYTES + (16 << 10));
        while let Some(chunk) = chunks.try_next().await? {
            if joined.is_empty() && chunk.len() >= WANTED_BYTES / 4 {
                return Ok(Some((chunk, chunks)));
            }
            joined.extend_from_slice(&chunk);
            if joined.len() >= WANTED_BYTES || (!joined.is_empty() && began.elapsed() > LONGEST_GATHERING) {
                break;
            }
        }
        Ok((!joined.is_empty()).then(|| (joined.freeze(), chunks)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_byte_passes_in_order_and_a_break_stays_an_error() {
        let sizes = [0, 1, 8192, 0, 300_000, 70_000, 5, 0].into_iter().chain([8192; 100]);
        let chunks = Vec::from_iter(sizes.zip(0..).map(|(size, byte)| Bytes::from(vec![byte; size])));
        let whole = || stream::iter(chunks.iter().cloned().map(Ok));
        let joined: Vec<Bytes> = gathered(whole()).try_collect().await.unwrap();
        assert!(joined.concat() == chunks.concat() && joined.len() < chunks.len() / 2);
        let broken = futures::StreamExt::chain(whole(), stream::iter([Err(io::Error::other("broken"))]));
        assert!(gathered(broken).try_collect::<Vec<_>>().await.is_err());
    }
}
