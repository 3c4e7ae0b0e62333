//! Reads of files that are in the page cache.

use std::io::Write;

use tempfile::NamedTempFile;

use super::runtimes::idle_listener;
use super::{Runtime, Sample, Size, Stopwatch, byte_at, pattern};

pub(super) const SMALL_FILE: usize = 4096;
const CHUNK: usize = 64 * 1024;

/// It lies in the target directory, because the system's temporary directory is often no disk.
pub(super) fn cached_file(length: usize) -> NamedTempFile {
    std::fs::create_dir_all(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut file = NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    file.write_all(&pattern(length)).unwrap();
    file
}

/// Opens, reads and closes.
pub(super) fn read<R: Runtime>(runtime: R, size: Size) -> Sample {
    let file = cached_file(SMALL_FILE);
    runtime.run(async move {
        let _listener = idle_listener::<R>().await;
        let expected = R::read(file.path()).await;
        assert!(expected == pattern(SMALL_FILE));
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
