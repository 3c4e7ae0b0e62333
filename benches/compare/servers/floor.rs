//! The least that a server on mio can do: one read and one write for each event, and no tasks.
//!
//! It is a toy. It trusts that a message fits its buffer and that a write never has to wait.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpListener;

use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};

use super::{BUFFER, GREETING};

const LISTENER: Token = Token(usize::MAX);

pub(super) fn echo(listener: TcpListener) -> io::Result<()> {
    serve(listener, |stream, bytes| stream.write_all(bytes))
}

/// Parses nothing: it counts empty lines.
pub(super) fn hello(listener: TcpListener) -> io::Result<()> {
    let date = "date: Thu, 01 Jan 1970 00:00:00 GMT";
    let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n{date}\r\n\r\n{GREETING}", GREETING.len());
    let mut replies = Vec::new();
    serve(listener, |stream, bytes| {
        let requests = bytes.iter().zip(&bytes[1..]).filter(|pair| pair == &(&b'\n', &b'\r')).count();
        replies.clear();
        (0..requests).for_each(|_| replies.extend_from_slice(reply.as_bytes()));
        stream.write_all(&replies)
    })
}

fn serve(listener: TcpListener, mut answer: impl FnMut(&mut TcpStream, &[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut listener = mio::net::TcpListener::from_std(listener);
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(1024));
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    let (mut streams, mut buffer) = (Vec::new(), vec![0; BUFFER]);
    loop {
        match poll.poll(&mut events, None) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            result => result?,
        }
        for event in &events {
            if event.token() == LISTENER {
                while let Ok((mut stream, _)) = listener.accept() {
                    poll.registry().register(&mut stream, Token(streams.len()), Interest::READABLE)?;
                    streams.push(stream);
                }
                continue;
            }
            let stream = &mut streams[event.token().0];
            if let Ok(count @ 1..) = stream.read(&mut buffer) {
                answer(stream, &buffer[..count])?;
            }
        }
    }
}
