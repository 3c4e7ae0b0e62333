//! The server's services, as bytes on a std socket. A wrong byte is a panic; an error only says that
//! the connection gave no more, and the caller knows whether that was to be expected.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::net::TcpStream;

use socket2::{Domain, Socket, Type};

use crate::HANG_LIMIT;
use crate::process::ServerProcess;

/// Fixed at both ends, so that a large payload is sure to make its sender wait.
pub(crate) const SOCKET_BUFFER: u32 = 64 * 1024;

/// The preface, and empty settings.
const HTTP2_OPENING: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
const HTTP2_FRAME: usize = 16 * 1024;
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const GOAWAY: u8 = 7;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;
const STATUS_200: u8 = 0x88;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) enum Service {
    Echo,
    Http,
    Http2,
    WholeFile,
    StreamedFile,
    Child,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Outcome {
    Whole,
    /// The server was out of descriptors.
    Refused,
}

impl Service {
    pub(crate) const ALL: [Self; 6] =
        [Self::Echo, Self::Http, Self::Http2, Self::WholeFile, Self::StreamedFile, Self::Child];

    pub(crate) fn connect(self, process: &ServerProcess) -> TcpStream {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.set_send_buffer_size(SOCKET_BUFFER as usize).unwrap();
        socket.set_recv_buffer_size(SOCKET_BUFFER as usize).unwrap();
        socket.connect(&if self == Self::Echo { process.echo } else { process.web }.into()).unwrap();
        socket.set_tcp_nodelay(true).unwrap();
        socket.set_read_timeout(Some(HANG_LIMIT)).unwrap();
        socket.set_write_timeout(Some(HANG_LIMIT)).unwrap();
        socket.into()
    }

    /// This client has no flow control for HTTP/2, so it sends one payload that fits the first window.
    pub(crate) fn fit(self, payloads: &mut Vec<&[u8]>) {
        if self == Self::Http2 {
            *payloads = vec![&payloads[0][..payloads[0].len().min(usize::from(u16::MAX))]];
        }
    }

    pub(crate) fn request(self, payload: &[u8]) -> Vec<u8> {
        let path = match self {
            Self::Echo => return payload.to_vec(),
            Self::Http2 => return http2_request(payload),
            Self::Http => "/echo",
            Self::WholeFile => "/whole-file",
            Self::StreamedFile => "/streamed-file",
            Self::Child => "/child",
        };
        let head = format!("POST {path} HTTP/1.1\r\nhost: soak\r\ncontent-length: {}\r\n\r\n", payload.len());
        [head.as_bytes(), payload].concat()
    }

    pub(crate) fn check_response(self, reader: &mut impl BufRead, payload: &[u8]) -> io::Result<Outcome> {
        match self {
            Self::Echo => check_bytes(reader, payload)?,
            Self::Http2 => check_http2(reader, payload)?,
            _ => match read_head(reader)? {
                (200, length) if length == payload.len() => check_bytes(reader, payload)?,
                (503, 0) if self != Self::Http => return Ok(Outcome::Refused),
                // What a request gets if its body was cut short.
                (400, _) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "400 Bad Request")),
                other => panic!("{self:?} answers {} bytes with the status and length {other:?}", payload.len()),
            },
        }
        Ok(Outcome::Whole)
    }

    /// One whole exchange that is small enough for the socket's buffers.
    pub(crate) fn ask(self, mut stream: &TcpStream, payload: &[u8]) -> Outcome {
        io::Write::write_all(&mut stream, &self.request(payload)).unwrap();
        self.check_response(&mut BufReader::new(stream), payload).unwrap()
    }
}

/// A connection that always has a request in flight, so that the server never closes it to make room.
pub(crate) struct BusyConnection(BufReader<TcpStream>);

impl BusyConnection {
    /// Returns once the server has accepted it.
    pub(crate) fn new(process: &ServerProcess) -> Self {
        let mut this = Self(BufReader::new(Service::Http.connect(process)));
        this.send(&[]);
        this.ask(Service::Http, b"first");
        this
    }

    pub(crate) fn ask(&mut self, service: Service, payload: &[u8]) -> Outcome {
        self.send(&[b".", &service.request(payload)[..]].concat());
        Service::Http.check_response(&mut self.0, b".").unwrap();
        service.check_response(&mut self.0, payload).unwrap()
    }

    /// Sends `bytes`, and then a request that lacks its last byte.
    fn send(&mut self, bytes: &[u8]) {
        let bytes = [bytes, &Service::Http.request(b".")].concat();
        io::Write::write_all(self.0.get_mut(), &bytes[..bytes.len() - 1]).unwrap();
    }
}

fn check_bytes(reader: &mut impl BufRead, mut expected: &[u8]) -> io::Result<()> {
    while !expected.is_empty() {
        let received = match reader.fill_buf() {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Ok([]) => return Err(ErrorKind::UnexpectedEof.into()),
            received => received?,
        };
        let count = received.len().min(expected.len());
        assert!(received[..count] == expected[..count], "a wrong byte among the last {}", expected.len());
        reader.consume(count);
        expected = &expected[count..];
    }
    Ok(())
}

/// The status and the length of the body.
fn read_head(reader: &mut impl BufRead) -> io::Result<(u16, usize)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
    let status = head.strip_prefix("HTTP/1.1 ").and_then(|rest| rest[..3].parse().ok());
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    Ok(status.zip(length).unwrap_or_else(|| panic!("a wrong head: {head:?}")))
}

fn http2_request(payload: &[u8]) -> Vec<u8> {
    let mut bytes = HTTP2_OPENING.to_vec();
    let mut frame = |kind, flags, content: &[u8]| {
        bytes.extend(&(content.len() as u32).to_be_bytes()[1..]);
        bytes.extend([kind, flags, 0, 0, 0, 1]);
        bytes.extend(content);
    };
    // POST, http, and then the path and the authority.
    frame(HEADERS, END_HEADERS, b"\x83\x86\x04\x05/echo\x01\x04soak");
    payload.chunks(HTTP2_FRAME).for_each(|chunk| frame(DATA, 0, chunk));
    frame(DATA, END_STREAM, &[]);
    bytes
}

fn check_http2(reader: &mut impl Read, mut expected: &[u8]) -> io::Result<()> {
    loop {
        let mut head = [0; 9];
        reader.read_exact(&mut head)?;
        let mut content = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
        reader.read_exact(&mut content)?;
        match head[3] {
            HEADERS => assert_eq!(content[0], STATUS_200),
            DATA => expected = expected.strip_prefix(&*content).expect("a wrong byte in a frame"),
            RST_STREAM | GOAWAY => return Err(ErrorKind::ConnectionAborted.into()),
            _ => continue,
        }
        if head[4] & END_STREAM != 0 {
            assert!(expected.is_empty(), "a stream has ended {} bytes short", expected.len());
            return Ok(());
        }
    }
}
