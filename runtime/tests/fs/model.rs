//! Random calls and cancellations on a file, against a vector with a cursor.

use std::io::{Cursor, Seek, SeekFrom, Write};

use fastrand::Rng;
use futures::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, FutureExt};
use phaseloop::fs::File;

use crate::{Folder, cancel};

struct Pair {
    file: File,
    model: Cursor<Vec<u8>>,
    rng: Rng,
    writes: u16,
}

impl Pair {
    /// No write begins as another does, so none is taken for a repeat by accident.
    fn new_bytes(&mut self) -> Vec<u8> {
        self.writes += 1;
        let mut bytes = vec![0; self.rng.usize(2..300)];
        self.rng.fill(&mut bytes);
        bytes[..2].copy_from_slice(&self.writes.to_le_bytes());
        bytes
    }

    /// A read may be short, but it is empty only at the end.
    fn check_read(&self, bytes: &[u8], offset: u64) {
        let expected = self.model.get_ref().get(offset as usize..).unwrap_or_default();
        assert!(expected.starts_with(bytes) && bytes.is_empty() == expected.is_empty(), "read at {offset}");
    }

    fn note_read(&mut self, bytes: &[u8]) {
        self.check_read(bytes, self.model.position());
        self.model.set_position(self.model.position() + bytes.len() as u64);
    }

    async fn step(&mut self) {
        let (mut bytes, offset) = (self.new_bytes(), self.rng.u64(0..2000));
        match self.rng.u8(0..14) {
            0 | 1 => {
                let count = self.file.read(&mut bytes).await.unwrap();
                self.note_read(&bytes[..count]);
            }
            2..=4 => {
                if let Some(count) = self.file.read(&mut bytes).now_or_never() {
                    self.note_read(&bytes[..count.unwrap()]);
                }
            }
            5 => {
                self.model.write_all(&bytes).unwrap();
                self.file.write_all(&bytes).await.unwrap();
            }
            6 => {
                // With an earlier job still on the pool, a cancelled write would not begin at all.
                self.file.flush().await.unwrap();
                cancel(self.file.write(&bytes));
                if self.rng.bool() {
                    bytes.extend(self.new_bytes());
                    self.file.write_all(&bytes).await.unwrap();
                }
                self.model.write_all(&bytes).unwrap();
            }
            7 => {
                let back = offset.min(self.model.position()) as i64;
                let targets = [SeekFrom::Start(offset), SeekFrom::Current(-back), SeekFrom::End(offset as i64 % 9)];
                let target = targets[self.rng.usize(0..3)];
                self.file.flush().await.unwrap();
                if self.rng.bool() {
                    cancel(self.file.seek(target));
                }
                assert_eq!(self.file.seek(target).await.unwrap(), self.model.seek(target).unwrap());
            }
            8 => {
                self.file.flush().await.unwrap();
                cancel(self.file.seek(SeekFrom::Start(offset)));
                self.model.set_position(offset);
            }
            9 => {
                let count = self.file.read_at(&mut bytes, offset).await.unwrap();
                self.check_read(&bytes[..count], offset);
            }
            10 => {
                self.file.write_all_at(&bytes, offset).await.unwrap();
                let mut elsewhere = Cursor::new(self.model.get_mut());
                elsewhere.set_position(offset);
                elsewhere.write_all(&bytes).unwrap();
            }
            11 => {
                self.file.set_len(offset).await.unwrap();
                self.model.get_mut().resize(offset as usize, 0);
            }
            12 => {
                let buffered = self.file.fill_buf().await.unwrap().to_vec();
                let taken = &buffered[..buffered.len().min(bytes.len())];
                self.file.consume_unpin(taken.len());
                self.note_read(taken);
            }
            _ => phaseloop::yield_now().await,
        }
    }
}

#[test]
fn random_calls_and_cancellations_agree_with_a_model() {
    let folder = Folder::new();
    for seed in 0..24 {
        eprintln!("seed {seed}");
        let path = folder.path(seed.to_string());
        phaseloop::block_on(async {
            let mut file = File::create_new(&path).await.unwrap();
            if seed % 2 == 1 {
                // All the reads of this one go through the pool.
                file = File::from_std(file.into_std().await.unwrap());
            }
            let mut pair = Pair { file, model: Cursor::default(), rng: Rng::with_seed(seed), writes: 0 };
            for _ in 0..200 {
                pair.step().await;
            }
            assert_eq!(pair.file.into_std().await.unwrap().stream_position().unwrap(), pair.model.position());
            assert!(std::fs::read(&path).unwrap() == pair.model.into_inner());
        });
    }
}
