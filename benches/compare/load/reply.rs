//! Finds the end of each reply in a connection's bytes, and checks its body on the way.

use anyhow::{Context, Result, ensure};
use httparse::Status;

#[derive(Clone, Copy)]
pub(super) enum Framing {
    /// A reply is the expected bytes and nothing else.
    Raw,
    Http,
}

#[derive(Clone, Copy)]
enum Expect {
    Start,
    Content { left: usize, is_chunk: bool },
    ChunkSize,
    ChunkEnd { left: usize, is_last: bool },
    Nothing,
}

pub(super) struct ReplyReader {
    framing: Framing,
    expect: Expect,
    /// The start of a head or a chunk's size whose end has not come yet.
    partial: Vec<u8>,
    status: u16,
    /// How much of the body has come.
    position: usize,
}

impl ReplyReader {
    pub(super) fn new(framing: Framing) -> Self {
        Self { framing, expect: Expect::Start, partial: Vec::new(), status: 200, position: 0 }
    }

    /// Consumes `bytes` up to the end of a reply, and then returns its status. A 200 must have `body`.
    pub(super) fn read(&mut self, bytes: &mut &[u8], body: &[u8]) -> Result<Option<u16>> {
        loop {
            self.expect = match (self.expect, self.framing) {
                (Expect::Nothing, _) => {
                    ensure!(self.status != 200 || self.position == body.len(), "a reply was cut short");
                    (self.expect, self.position) = (Expect::Start, 0);
                    return Ok(Some(self.status));
                }
                (Expect::Content { left: 0, is_chunk: true }, _) => Expect::ChunkEnd { left: 2, is_last: false },
                (Expect::ChunkEnd { left: 0, is_last: false }, _) => Expect::ChunkSize,
                (Expect::Content { left: 0, .. } | Expect::ChunkEnd { left: 0, .. }, _) => Expect::Nothing,
                _ if bytes.is_empty() => return Ok(None),
                (Expect::Start, Framing::Raw) => Expect::Content { left: body.len(), is_chunk: false },
                (Expect::Start, Framing::Http) => {
                    let Some((status, length)) = self.parse(bytes, head)? else { return Ok(None) };
                    self.status = status;
                    length.map_or(Expect::ChunkSize, |left| Expect::Content { left, is_chunk: false })
                }
                (Expect::ChunkSize, _) => match self.parse(bytes, chunk_size)? {
                    None => return Ok(None),
                    Some(0) => Expect::ChunkEnd { left: 2, is_last: true },
                    Some(left) => Expect::Content { left, is_chunk: true },
                },
                (Expect::Content { left, is_chunk }, _) => {
                    let part = take(bytes, left);
                    ensure!(self.status != 200 || body[self.position..].starts_with(part), "a wrong reply came back");
                    self.position += part.len();
                    Expect::Content { left: left - part.len(), is_chunk }
                }
                (Expect::ChunkEnd { left, is_last }, _) => {
                    Expect::ChunkEnd { left: left - take(bytes, left).len(), is_last }
                }
            };
        }
    }

    /// `parser` returns the length that it used, with its value.
    fn parse<T>(&mut self, bytes: &mut &[u8], parser: fn(&[u8]) -> Result<Status<(usize, T)>>) -> Result<Option<T>> {
        let earlier = self.partial.len();
        if earlier > 0 {
            self.partial.extend_from_slice(bytes);
        }
        let Status::Complete((used, value)) = parser(if earlier > 0 { &self.partial } else { bytes })? else {
            self.partial.truncate(earlier);
            self.partial.extend_from_slice(std::mem::take(bytes));
            return Ok(None);
        };
        self.partial.clear();
        take(bytes, used - earlier);
        Ok(Some(value))
    }
}

fn take<'a>(bytes: &mut &'a [u8], most: usize) -> &'a [u8] {
    let part;
    (part, *bytes) = bytes.split_at(most.min(bytes.len()));
    part
}

/// The status, and the length of a body that is not chunked.
type Head = (u16, Option<usize>);

fn head(bytes: &[u8]) -> Result<Status<(usize, Head)>> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut head = httparse::Response::new(&mut headers);
    let Status::Complete(used) = head.parse(bytes)? else { return Ok(Status::Partial) };
    let length = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length = length.map(|header| String::from_utf8_lossy(header.value).parse()).transpose()?;
    Ok(Status::Complete((used, (head.code.context("a reply has no status")?, length))))
}

fn chunk_size(bytes: &[u8]) -> Result<Status<(usize, usize)>> {
    Ok(match httparse::parse_chunk_size(bytes).ok().context("a chunk has a bad size")? {
        Status::Complete((used, size)) => Status::Complete((used, size as usize)),
        Status::Partial => Status::Partial,
    })
}
