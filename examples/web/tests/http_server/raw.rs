//! The example on a free port, and a client on std's sockets.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::support::{Server, example};

pub(crate) const HELLO: &str = r#"{"message":"hello"}"#;

pub(crate) fn start(arguments: &[&str]) -> Server {
    Server::start(example("http_server").arg("127.0.0.1:0").args(arguments))
}

pub(crate) fn start_in(directory: impl AsRef<OsStr>) -> Server {
    Server::start(example("http_server").args(["127.0.0.1:0", "--workers", "2", "--dir"]).arg(directory))
}

/// Bytes in which a lost or repeated stretch shows.
pub(crate) fn pattern(length: usize) -> Vec<u8> {
    (0..length.div_ceil(4) as u32).flat_map(u32::to_le_bytes).take(length).collect()
}

pub(crate) struct Client(pub(crate) BufReader<TcpStream>);

impl Client {
    pub(crate) fn try_new(url: &str) -> io::Result<Self> {
        let stream = TcpStream::connect(url.strip_prefix("http://").unwrap())?;
        stream.set_read_timeout(Some(Duration::from_secs(60)))?;
        Ok(Self(BufReader::new(stream)))
    }

    pub(crate) fn new(server: &Server) -> Self {
        Self::try_new(&server.address).unwrap()
    }

    pub(crate) fn send(&mut self, text: &str) -> io::Result<()> {
        self.0.get_mut().write_all(text.as_bytes())
    }

    pub(crate) fn ask(&mut self, path: &str) -> io::Result<()> {
        self.send(&format!("GET {path} HTTP/1.1\r\nhost: x\r\n\r\n"))
    }

    pub(crate) fn head(&mut self) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut head).unwrap(), 0, "closed after {head:?}");
        }
        head
    }

    pub(crate) fn bytes(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    pub(crate) fn response(&mut self) -> (u16, Vec<u8>) {
        let head = self.head();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        (head[9..12].parse().unwrap(), self.bytes(length.parse().unwrap()))
    }

    pub(crate) fn get(&mut self, path: &str) -> (u16, String) {
        self.ask(path).unwrap();
        let (status, body) = self.response();
        (status, String::from_utf8(body).unwrap())
    }
}
