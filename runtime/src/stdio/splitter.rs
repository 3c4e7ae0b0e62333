//! Cuts a stream of bytes into lines of bounded length.

use std::collections::VecDeque;
use std::io::{BufRead, Read};

/// The capacity that the buffer goes back to after a long line.
const KEPT_CAPACITY: usize = 128 * 1024;

/// A line was over the limit. It is reported as soon as that is certain, and the rest is skipped.
#[derive(PartialEq, Eq, Debug)]
pub(crate) struct TooLong;

/// A line ends with LF or CRLF, which is not part of it and does not count against the limit.
#[derive(Default)]
pub(crate) struct LineSplitter {
    bytes: VecDeque<u8>,
    /// This many bytes at the front hold no LF, so that a long line is not searched again and again.
    searched: usize,
    /// The bytes up to the next LF belong to a line that was too long.
    skipping: bool,
}

impl LineSplitter {
    pub(crate) const fn new() -> Self {
        Self { bytes: VecDeque::new(), searched: 0, skipping: false }
    }

    pub(crate) fn push(&mut self, mut bytes: &[u8]) {
        if self.skipping {
            let Some(end) = find_lf(bytes) else { return };
            (bytes, self.skipping) = (&bytes[end + 1..], false);
        }
        self.bytes.extend(bytes);
    }

    /// `None` means that more bytes are needed.
    pub(crate) fn next_line(&mut self, limit: usize) -> Option<Result<Vec<u8>, TooLong>> {
        let bytes = self.bytes.make_contiguous();
        let Some(offset) = find_lf(&bytes[self.searched..]) else {
            self.searched = self.bytes.len();
            let may_be_ending = self.bytes.back() == Some(&b'\r');
            if self.bytes.len() - usize::from(may_be_ending) <= limit {
                return None;
            }
            *self = Self { skipping: true, ..Self::new() };
            return Some(Err(TooLong));
        };
        let end = std::mem::take(&mut self.searched) + offset;
        let mut line = bytes[..end].to_vec();
        self.bytes.drain(..=end);
        line.pop_if(|byte| *byte == b'\r');
        // One long line must not leave its capacity behind for good.
        if self.bytes.len() < line.len() {
            self.bytes.shrink_to(KEPT_CAPACITY);
        }
        Some(within(line, limit))
    }

    /// At the end of the stream, once `next_line` has no more: the line that has no ending.
    pub(crate) fn last_line(&mut self, limit: usize) -> Option<Result<Vec<u8>, TooLong>> {
        let line = Vec::from(std::mem::take(self).bytes);
        (!line.is_empty()).then(|| within(line, limit))
    }

    /// Takes bytes as they are, for a reader that wants no lines.
    pub(crate) fn take_bytes(&mut self, into: &mut [u8]) -> usize {
        let count = self.bytes.read(into).expect("reading from memory cannot fail");
        self.searched = self.searched.saturating_sub(count);
        count
    }
}

/// std's search takes many bytes at a time, which an iterator does not.
fn find_lf(bytes: &[u8]) -> Option<usize> {
    let last = { bytes }.skip_until(b'\n').ok()?.checked_sub(1)?;
    (bytes[last] == b'\n').then_some(last)
}

fn within(line: Vec<u8>, limit: usize) -> Result<Vec<u8>, TooLong> {
    if line.len() > limit { Err(TooLong) } else { Ok(line) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The same rules, with the whole stream in hand.
    fn model(stream: &[u8], limit: usize) -> Vec<Result<Vec<u8>, TooLong>> {
        let lines = stream.split_inclusive(|&byte| byte == b'\n');
        let bare = lines.map(|line| line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line));
        bare.map(|line| if line.len() <= limit { Ok(line.to_vec()) } else { Err(TooLong) }).collect()
    }

    /// `PHASELOOP_FUZZ_ROUNDS` sets how many streams are tried.
    #[test]
    fn fuzz_lines_do_not_depend_on_how_the_stream_is_chunked() {
        let rounds = std::env::var("PHASELOOP_FUZZ_ROUNDS").map_or(5_000, |rounds| rounds.parse().unwrap());
        let first_seed: u64 = std::env::var("PHASELOOP_FUZZ_SEED").map_or(0, |seed| seed.parse().unwrap());
        for seed in (0..rounds).map(|round| first_seed.wrapping_add(round)) {
            let mut random = fastrand::Rng::with_seed(seed);
            let limit = random.usize(..12);
            let byte = |random: &mut fastrand::Rng| [b'\n', b'\r', b'a', b'b', random.u8(..)][random.usize(..5)];
            let stream: Vec<u8> = (0..random.usize(..80)).map(|_| byte(&mut random)).collect();

            let (mut splitter, mut lines, mut rest) = (LineSplitter::new(), Vec::new(), &stream[..]);
            while !rest.is_empty() {
                splitter.push(rest.split_off(..random.usize(..=rest.len().min(20))).unwrap());
                if random.bool() {
                    lines.extend(std::iter::from_fn(|| splitter.next_line(limit)));
                    assert!(splitter.bytes.len() <= limit + 1, "seed {seed} holds too much");
                }
            }
            lines.extend(std::iter::from_fn(|| splitter.next_line(limit)));
            lines.extend(splitter.last_line(limit));
            assert_eq!(lines, model(&stream, limit), "seed {seed}");
        }
    }

    #[test]
    fn bytes_can_be_taken_from_a_line_that_has_begun() {
        let mut splitter = LineSplitter::new();
        splitter.push(b"abc");
        assert_eq!(splitter.next_line(9), None);
        assert_eq!(splitter.take_bytes(&mut [0; 2]), 2);
        splitter.push(b"\nd");
        assert_eq!(splitter.next_line(9), Some(Ok(b"c".to_vec())));
    }
}
