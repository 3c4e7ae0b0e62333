//! A file under tokio's I/O traits.
#![cfg(feature = "tokio-io")]

use std::io::SeekFrom;
use std::pin::Pin;

use phaseloop::block_on;
use phaseloop::fs::File;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncSeek, AsyncSeekExt, AsyncWriteExt, BufReader};

use crate::{Folder, cancel};

#[test]
fn tokios_seek_moves_the_cursor_also_under_a_buffer() {
    let folder = Folder::new();
    block_on(async {
        let mut file = File::create_new(folder.path("file")).await.unwrap();
        file.write_all(b"0123456789").await.unwrap();
        assert_eq!(file.seek(SeekFrom::End(-4)).await.unwrap(), 6);
        assert_eq!(file.read_u8().await.unwrap(), b'6');
        assert!(file.seek(SeekFrom::Current(-8)).await.is_err());
        let mut buffered = BufReader::new(file);
        assert_eq!(buffered.read_u8().await.unwrap(), b'7');
        assert_eq!(buffered.seek(SeekFrom::Current(-3)).await.unwrap(), 5);
        assert_eq!(buffered.read_u8().await.unwrap(), b'5');
    });
}

#[test]
fn a_seek_that_was_started_happens_once_and_before_the_next_read() {
    let folder = Folder::new();
    block_on(async {
        let mut file = File::open(folder.file("file", "0123456789")).await.unwrap();
        cancel(file.seek(SeekFrom::Current(2)));
        assert_eq!(file.read_u8().await.unwrap(), b'2');
        Pin::new(&mut file).start_seek(SeekFrom::Current(2)).unwrap();
        assert!(Pin::new(&mut file).start_seek(SeekFrom::Start(0)).is_err());
        assert_eq!(file.read_u8().await.unwrap(), b'5');
        assert_eq!(file.stream_position().await.unwrap(), 6);
    });
}

#[test]
fn lines_are_read_without_a_buffer_of_the_callers() {
    let folder = Folder::new();
    let text: String = (0..30_000).map(|n| format!("{n}\n")).collect();
    block_on(async {
        let (mut lines, mut read) = (File::open(folder.file("file", &text)).await.unwrap().lines(), String::new());
        while let Some(line) = lines.next_line().await.unwrap() {
            read += &(line + "\n");
        }
        assert!(read == text);
    });
}
