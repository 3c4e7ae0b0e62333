//! Reads of files that are in the page cache.

use std::io::Write;

use tempfile::NamedTempFile;

use super::runtimes::idle_listener;
use super::{Runtime, Sample, Size, Stopwatch};

const SMALL_FILE: usize = 4096;
const CHUNK: usize = 64 * 1024;

fn byte_at(position: usize) -> u8 {
    (position % 251) as u8
}

/// It lies in the target directory, because the system's temporary directory is often no disk.
fn cached_file(length: usize) -> NamedTempFile {
    let mut file = NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    file.write_all(&(0..length).map(byte_at).collect::<Vec<_>>()).unwrap();
    file
}

/// Opens, reads and closes.
pub(super) fn read<R: Runtime>(runtime: R, size: Size) -> Sample {
    let file = cached_file(SMALL_FILE);
    runtime.run(async move {
        let _listener = idle_listener::<R>().await;
        let expected = R::read(file.path()).await;
        assert!(expected.iter().copied().eq((0..SMALL_FILE).map(byte_at)));
        let watch = Stopwatch::start();
        for _ in 0..size.count {
            assert!(R::read(file.path()).await == expected);
        }
        watch.per(size.count)
    })
}

/// Reads a file of `size.batch` chunks from start to end, again and again.
pub(super) fn stream<R: Runtime>(runtime: R, size: Size) -> Sample {
    let length = size.batch as usize * CHUNK;
    let file = cached_file(length);
    runtime.run(async move {
        let _listener = idle_listener::<R>().await;
        let watch = Stopwatch::start();
        for _ in 0..size.batches() {
            let mut position = 0;
            R::stream(file.path(), CHUNK, |chunk| {
                position += chunk.len();
                assert_eq!(chunk.last(), Some(&byte_at(position - 1)));
            })
            .await;
            assert_eq!(position, length);
        }
        watch.per(size.count)
    })
}
