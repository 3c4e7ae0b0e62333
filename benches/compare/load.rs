//! The load generator. It is a closed loop: a connection asks again when it has its answer, and checks every answer.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use mio::{Events, Interest, Poll, Token};

use crate::child::PATIENCE;
use crate::servers::GREETING;
use crate::workloads::measure::nanos;

const GET: &[u8] = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";

#[derive(Clone, Copy)]
pub(crate) enum Protocol {
    Echo {
        bytes: usize,
    },
    /// `depth` requests go out in one write.
    Http {
        depth: usize,
    },
}

/// What a client writes at once, and what must come back.
struct Exchange {
    protocol: Protocol,
    request: Vec<u8>,
    reply_length: usize,
}

impl Exchange {
    fn new(protocol: Protocol, port: u16) -> Result<Self> {
        let (request, reply_length) = match protocol {
            Protocol::Echo { bytes } => ((0..bytes).map(|position| (position % 251) as u8).collect(), bytes),
            Protocol::Http { depth } => (GET.repeat(depth), http_reply_length(port)? * depth),
        };
        Ok(Self { protocol, request, reply_length })
    }

    /// Returns the number of requests that `reply` answers.
    fn check(&self, reply: &[u8]) -> Result<usize> {
        let is_greeting = |one: &[u8]| one.starts_with(b"HTTP/1.1 200 ") && one.ends_with(GREETING.as_bytes());
        match self.protocol {
            Protocol::Echo { .. } if reply == self.request => Ok(1),
            Protocol::Http { depth } if reply.chunks(self.reply_length / depth).all(is_greeting) => Ok(depth),
            _ => bail!("a wrong reply came back"),
        }
    }
}

/// Servers send different headers, but each always sends the same number of bytes.
fn http_reply_length(port: u16) -> Result<usize> {
    let mut stream = connect(port)?;
    stream.write_all(GET)?;
    let mut reply = Vec::new();
    while !reply.ends_with(GREETING.as_bytes()) {
        ensure!(reply.len() < 4096, "the reply has no greeting");
        let mut byte = [0];
        stream.read_exact(&mut byte)?;
        reply.extend(byte);
    }
    Ok(reply.len())
}

fn connect(port: u16) -> Result<TcpStream> {
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    // Closing resets, and so leaves no port in TIME_WAIT to slow later rows.
    socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
    Ok(stream)
}

struct Client {
    stream: mio::net::TcpStream,
    asked_at: Instant,
    reply: Vec<u8>,
    received: usize,
}

impl Client {
    fn ask(&mut self, exchange: &Exchange) -> Result<()> {
        (self.asked_at, self.received) = (Instant::now(), 0);
        Ok(self.stream.write_all(&exchange.request)?)
    }

    /// Returns whether this read made the reply whole. The rest of a reply brings a new event.
    fn receive(&mut self) -> Result<bool> {
        if self.received == self.reply.len() {
            return Ok(false);
        }
        match self.stream.read(&mut self.reply[self.received..]) {
            Ok(0) => bail!("the server closed a connection"),
            Ok(count) => self.received += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error.into()),
        }
        Ok(self.received == self.reply.len())
    }
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) requests: usize,
    pub(crate) elapsed: Duration,
    /// For each exchange, in nanoseconds.
    pub(crate) latencies: Vec<f64>,
}

pub(crate) struct Load {
    exchange: Exchange,
    poll: Poll,
    clients: Vec<Client>,
    /// How long to rest before asking again. It stops all the clients, so it suits a load of one.
    pub(crate) pause: Duration,
}

impl Load {
    pub(crate) fn connect(port: u16, protocol: Protocol, connections: usize) -> Result<Self> {
        let (exchange, poll) = (Exchange::new(protocol, port)?, Poll::new()?);
        let mut clients = Vec::with_capacity(connections);
        for index in 0..connections {
            let stream = connect(port)?;
            stream.set_nonblocking(true)?;
            let mut stream = mio::net::TcpStream::from_std(stream);
            poll.registry().register(&mut stream, Token(index), Interest::READABLE)?;
            let mut client =
                Client { stream, asked_at: Instant::now(), reply: vec![0; exchange.reply_length], received: 0 };
            client.received = client.reply.len();
            clients.push(client);
        }
        Ok(Self { exchange, poll, clients, pause: Duration::ZERO })
    }

    /// Every client asks at least once, and none after `length`. It returns when all have their answers.
    pub(crate) fn run(&mut self, length: Duration) -> Result<Tally> {
        let (mut tally, mut events) = (Tally::default(), Events::with_capacity(1024));
        let start = Instant::now();
        self.clients.iter_mut().try_for_each(|client| client.ask(&self.exchange))?;
        let mut waiting = self.clients.len();
        while waiting > 0 {
            match self.poll.poll(&mut events, Some(PATIENCE)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result?,
            }
            ensure!(!events.is_empty(), "{waiting} requests had no answer after {PATIENCE:?}");
            for event in &events {
                let client = &mut self.clients[event.token().0];
                if !client.receive()? {
                    continue;
                }
                let now = Instant::now();
                tally.latencies.push(nanos(now - client.asked_at));
                tally.requests += self.exchange.check(&client.reply)?;
                if now - start >= length {
                    waiting -= 1;
                    continue;
                }
                if !self.pause.is_zero() {
                    std::thread::sleep(self.pause);
                }
                client.ask(&self.exchange)?;
            }
        }
        tally.elapsed = start.elapsed();
        Ok(tally)
    }
}
