//! File calls, small and large. Everything is in the page cache, and nothing is synced.

use super::{AsyncReadExt, AsyncWriteExt, RUNTIME, count_entries, fs};
use crate::workloads::files::{SMALL_FILE, cached_file};
use crate::workloads::{Runtime, Sample, Size, pattern, repeat};

const MIB: usize = 1024 * 1024;

pub(crate) fn metadata(size: Size) -> Sample {
    let file = cached_file(SMALL_FILE);
    RUNTIME.run(repeat(size, async move || {
        assert_eq!(fs::metadata(file.path()).await.unwrap().len(), SMALL_FILE as u64);
    }))
}

pub(crate) fn open_and_read(size: Size) -> Sample {
    let (file, expected, mut buffer) = (cached_file(SMALL_FILE), pattern(SMALL_FILE), vec![0; SMALL_FILE]);
    RUNTIME.run(repeat(size, async move || {
        buffer.fill(0);
        fs::File::open(file.path()).await.unwrap().read_exact(&mut buffer).await.unwrap();
        assert!(buffer == expected);
    }))
}

pub(crate) fn read_large(size: Size) -> Sample {
    let (file, last) = (cached_file(16 * MIB), pattern(16 * MIB).pop());
    RUNTIME.run(repeat(size, async move || {
        let content = fs::read(file.path()).await.unwrap();
        assert_eq!((content.len(), content.last().copied()), (16 * MIB, last));
    }))
}

pub(crate) fn append_small(size: Size) -> Sample {
    append(size, 100)
}

pub(crate) fn append_large(size: Size) -> Sample {
    append(size, MIB)
}

/// tokio's write returns before the bytes are in the file, so each is followed by a flush.
fn append(size: Size, length: usize) -> Sample {
    let (target, bytes) = (cached_file(0), pattern(length));
    RUNTIME.run(async move {
        let mut file = fs::OpenOptions::new().append(true).open(target.path()).await.unwrap();
        let append = async || {
            file.write_all(&bytes).await.unwrap();
            file.flush().await.unwrap();
        };
        let sample = repeat(size, append).await;
        assert_eq!(target.as_file().metadata().unwrap().len(), size.count * length as u64);
        sample
    })
}

/// Lists a directory of `size.batch` files, again and again.
pub(crate) fn list(size: Size) -> Sample {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    (0..size.batch).for_each(|name| std::fs::write(directory.path().join(name.to_string()), "").unwrap());
    RUNTIME.run(repeat(size, async move || assert_eq!(count_entries(directory.path()).await as u64, size.batch)))
}
