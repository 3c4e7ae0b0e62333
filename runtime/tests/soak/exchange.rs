//! One connection, from a client that behaves well or badly.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::LazyLock;
use std::thread;

use fastrand::Rng;
use socket2::SockRef;

use crate::process::ServerProcess;
use crate::support::ms;
use crate::wire::{Outcome, Service};

/// More than all the buffers between a client and a handler hold.
const LARGE: usize = 1024 * 1024;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) enum Behaviour {
    Whole,
    SlowReader,
    HalfClose,
    Reset,
}

impl Behaviour {
    pub(crate) const ALL: [Self; 4] = [Self::Whole, Self::SlowReader, Self::HalfClose, Self::Reset];
}

/// Random bytes, which no other exchange is likely to have.
pub(crate) fn payload(random: &mut Rng, length: usize) -> &'static [u8] {
    static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut noise = vec![0; 2 * LARGE];
        Rng::with_seed(0).fill(&mut noise);
        noise
    });
    &NOISE[random.usize(..LARGE)..][..length]
}

/// Sends up to three payloads without waiting for the answers, and checks all that comes back.
pub(crate) fn run(process: &ServerProcess, service: Service, behaviour: Behaviour, random: &mut Rng) -> Outcome {
    let mut payloads = match behaviour {
        Behaviour::SlowReader => vec![payload(random, LARGE)],
        _ => (0..random.usize(1..=3)).map(|_| payload_of_any_size(random)).collect(),
    };
    service.fit(&mut payloads);
    let requests = payloads.iter().map(|payload| service.request(payload)).collect::<Vec<_>>().concat();
    let some_requests = if random.bool() { &requests } else { &requests[..random.usize(..requests.len())] };
    let check = |reader: &mut dyn Read| {
        let mut reader = BufReader::with_capacity(64 * 1024, reader);
        let answers = payloads.iter().map(|payload| service.check_response(&mut reader, payload));
        let is_whole = !answers.collect::<io::Result<Vec<_>>>()?.contains(&Outcome::Refused);
        assert!(service == Service::Http2 || reader.buffer().is_empty(), "{service:?} sends too much");
        Ok(if is_whole { Outcome::Whole } else { Outcome::Refused })
    };

    let stream = service.connect(process);
    let outcome = match behaviour {
        Behaviour::Whole => duplex(&stream, &requests, false, check),
        Behaviour::SlowReader => duplex(&stream, &requests, false, |reader| check(&mut Slow(reader))),
        Behaviour::HalfClose if service == Service::Echo => duplex(&stream, &requests, true, |reader| {
            let answer = check(reader)?;
            assert_eq!(reader.read(&mut [0])?, 0, "the echo goes on");
            Ok(answer)
        }),
        // The HTTP server may take a client that has closed its side for gone, but then it must close too.
        Behaviour::HalfClose => match duplex(&stream, some_requests, true, check) {
            Err(error) if error.kind() != ErrorKind::WouldBlock => Ok(Outcome::Whole),
            outcome => outcome,
        },
        Behaviour::Reset => {
            stream.set_nonblocking(random.bool()).unwrap();
            stream.set_write_timeout(Some(ms(5))).unwrap();
            stream.set_read_timeout(Some(ms(1))).unwrap();
            // Either may end early, and that is the moment of the reset.
            let _ = (&stream).write_all(some_requests);
            let _ = check(&mut (&stream).take(random.u64(..=requests.len() as u64)));
            SockRef::from(&stream).set_linger(Some(ms(0))).unwrap();
            Ok(Outcome::Whole)
        }
    };
    outcome.unwrap_or_else(|error| panic!("{service:?}, {behaviour:?}, {} bytes: {error}", requests.len()))
}

pub(crate) fn payload_of_any_size(random: &mut Rng) -> &'static [u8] {
    let most = LARGE >> random.u32(1..20);
    let length = random.usize(1..=most);
    payload(random, length)
}

/// Sends on another thread, since the server may answer before it has read everything.
fn duplex(
    mut stream: &TcpStream,
    requests: &[u8],
    half_close: bool,
    check: impl FnOnce(&mut dyn Read) -> io::Result<Outcome>,
) -> io::Result<Outcome> {
    thread::scope(|scope| {
        // What is not sent is not answered, so the reader sees any failure here.
        scope.spawn(move || {
            if stream.write_all(requests).is_ok() && half_close {
                let _ = stream.shutdown(Shutdown::Write);
            }
        });
        check(&mut stream)
    })
}

struct Slow<'a>(&'a mut dyn Read);

impl Read for Slow<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        thread::sleep(ms(4));
        self.0.read(buffer)
    }
}
