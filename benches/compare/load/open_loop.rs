//! HTTP/1.1 clients that arrive at a fixed rate, however the server copes, and leave if they wait too long.

use std::collections::{HashMap, VecDeque};
use std::io::{ErrorKind, Read, Write};
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::Result;
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};

use super::ClosedLoop;
use super::reply::{Framing, ReplyReader};
use crate::workloads::measure::nanos;

const CLIENT_TIMEOUT: Duration = Duration::from_millis(250);

struct Connection {
    stream: TcpStream,
    reader: ReplyReader,
    /// `None` while it is idle.
    asked_at: Option<Instant>,
}

struct Clients {
    port: u16,
    poll: Poll,
    open: HashMap<usize, Connection>,
    /// Some of these may have been closed since.
    idle: Vec<usize>,
    opened: usize,
    /// Each request's connection and start, the oldest first.
    asked: VecDeque<(usize, Instant)>,
}

/// Makes `plan`'s request `rate` times a second. Returns the latency of each 200 that came in time.
pub(crate) fn run(port: u16, plan: &ClosedLoop, rate: f64, length: Duration) -> Result<Vec<f64>> {
    let poll = Poll::new()?;
    let mut clients = Clients { port, poll, open: HashMap::new(), idle: Vec::new(), opened: 0, asked: VecDeque::new() };
    let (mut events, mut latencies) = (Events::with_capacity(1024), Vec::new());
    let (start, mut arrived) = (Instant::now(), 0);
    while start.elapsed() < length {
        while f64::from(arrived) <= start.elapsed().min(length).as_secs_f64() * rate {
            clients.ask(&plan.request)?;
            arrived += 1;
        }
        match clients.poll.poll(&mut events, Some(Duration::from_millis(1))) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            result => result?,
        }
        clients.drop_late();
        for event in &events {
            latencies.extend(clients.receive(event.token().0, plan)?.map(nanos));
        }
    }
    Ok(latencies)
}

impl Clients {
    fn ask(&mut self, request: &[u8]) -> Result<()> {
        let idle = std::iter::from_fn(|| self.idle.pop()).find(|id| self.open.contains_key(id));
        let id = idle.map_or_else(|| self.connect(), Ok)?;
        let (connection, now) = (self.open.get_mut(&id).unwrap(), Instant::now());
        connection.asked_at = Some(now);
        self.asked.push_back((id, now));
        // On loopback a connect has ended by now, unless the server's queue is full. The kernel's
        // next try would come too late.
        if connection.stream.write_all(request).is_err() {
            self.open.remove(&id);
        }
        Ok(())
    }

    fn connect(&mut self) -> Result<usize> {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port).into())?;
        self.opened += 1;
        self.poll.registry().register(&mut stream, Token(self.opened), Interest::READABLE)?;
        self.open.insert(self.opened, Connection { stream, reader: ReplyReader::new(Framing::Http), asked_at: None });
        Ok(self.opened)
    }

    fn drop_late(&mut self) {
        while let Some(&(id, asked_at)) = self.asked.front().filter(|(_, at)| at.elapsed() >= CLIENT_TIMEOUT) {
            self.asked.pop_front();
            if self.open.get(&id).is_some_and(|connection| connection.asked_at == Some(asked_at)) {
                self.open.remove(&id);
            }
        }
    }

    /// Returns the latency, if a 200 has now come whole.
    fn receive(&mut self, id: usize, plan: &ClosedLoop) -> Result<Option<Duration>> {
        let Some(connection) = self.open.get_mut(&id) else { return Ok(None) };
        let (mut buffer, mut latency) = ([0; 4096], None);
        loop {
            match connection.stream.read(&mut buffer) {
                Ok(count @ 1..) => {
                    let Some(status) = connection.reader.read(&mut &buffer[..count], &plan.body)? else { continue };
                    latency = connection.asked_at.take().filter(|_| status == 200).map(|asked_at| asked_at.elapsed());
                    if !plan.reconnects {
                        self.idle.push(id);
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(latency),
                Ok(0) | Err(_) => {
                    self.open.remove(&id);
                    return Ok(latency);
                }
            }
        }
    }
}
