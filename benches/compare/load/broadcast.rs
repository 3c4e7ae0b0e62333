//! One client publishes, and many check that they hear all of it.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use mio::{Events, Interest, Poll, Token};
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};

use super::reply::{Framing, ReplyReader};
use super::{Client, Load, Totals};
use crate::child::HANG_LIMIT;
use crate::servers::broadcast::MESSAGE;
use crate::workloads::measure::nanos;
use crate::workloads::pattern;

/// A request is one message that has reached one client. The server first greets each client with one.
#[derive(Clone, Copy)]
pub(crate) struct Broadcast {
    pub(crate) clients: usize,
    /// How many messages are published at once. The next burst waits until everyone has this one.
    pub(crate) burst: usize,
    pub(crate) is_websocket: bool,
}

impl Broadcast {
    /// One message on the wire. Only a client masks its frames.
    fn encode(self, mask: Option<[u8; 4]>) -> Result<Vec<u8>> {
        if !self.is_websocket {
            return Ok(pattern(MESSAGE));
        }
        let (mut frame, mut bytes) = (Frame::message(pattern(MESSAGE), OpCode::Data(Data::Binary), true), Vec::new());
        frame.header_mut().mask = mask;
        frame.format(&mut bytes)?;
        Ok(bytes)
    }

    fn join(self, port: u16, greeting: &[u8]) -> Result<mio::net::TcpStream> {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(HANG_LIMIT))?;
        socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
        if self.is_websocket {
            let handshake = tokio_tungstenite::tungstenite::client("ws://localhost/", &stream);
            handshake.map_err(|error| anyhow!("{error}"))?.0.read()?;
        } else {
            stream.read_exact(&mut greeting.to_owned())?;
        }
        stream.set_nonblocking(true)?;
        Ok(mio::net::TcpStream::from_std(stream))
    }
}

impl Client for Broadcast {
    fn connect(&self, port: u16, max_connections: usize) -> Result<Box<dyn Load>> {
        let (poll, mut clients, heard) = (Poll::new()?, Vec::new(), self.encode(None)?);
        for index in 0..self.clients.min(max_connections) {
            let mut stream = self.join(port, &heard)?;
            poll.registry().register(&mut stream, Token(index), Interest::READABLE)?;
            clients.push((stream, ReplyReader::new(Framing::Raw)));
        }
        let (published, heard) = (self.encode(Some([1, 2, 3, 4]))?.repeat(self.burst), heard.repeat(self.burst));
        Ok(Box::new(Audience { poll, clients, published, heard, burst: self.burst }))
    }
}

struct Audience {
    poll: Poll,
    clients: Vec<(mio::net::TcpStream, ReplyReader)>,
    published: Vec<u8>,
    heard: Vec<u8>,
    burst: usize,
}

impl Audience {
    /// Returns whether the client has now heard the whole burst. `buffer` is larger than that.
    fn receive(&mut self, index: usize, buffer: &mut [u8]) -> Result<bool> {
        let (stream, reader) = &mut self.clients[index];
        let mut bytes = match stream.read(buffer) {
            Ok(0) => bail!("the server closed a connection"),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            count => &buffer[..count?],
        };
        let is_whole = reader.read(&mut bytes, &self.heard)?.is_some();
        ensure!(bytes.is_empty(), "more came than was published");
        Ok(is_whole)
    }
}

impl Load for Audience {
    fn run(&mut self, length: Duration) -> Result<Totals> {
        let (mut totals, mut events) = (Totals::default(), Events::with_capacity(1024));
        let (start, mut buffer) = (Instant::now(), vec![0; 2 * self.heard.len()]);
        while totals.requests == 0 || start.elapsed() < length {
            let (published_at, mut waiting) = (Instant::now(), self.clients.len());
            self.clients[0].0.write_all(&self.published)?;
            while waiting > 0 {
                self.poll.poll(&mut events, Some(HANG_LIMIT))?;
                ensure!(!events.is_empty(), "{waiting} clients had not heard everything after {HANG_LIMIT:?}");
                for Token(index) in events.iter().map(|event| event.token()) {
                    waiting -= usize::from(self.receive(index, &mut buffer)?);
                }
            }
            totals.latencies.push(nanos(published_at.elapsed()));
            totals.requests += self.clients.len() * self.burst;
        }
        totals.elapsed = start.elapsed();
        Ok(totals)
    }
}
