//! The `tcp_proxy` example, between std's sockets.

mod support;

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Stdio;

use support::{Server, example};

fn proxy_to(upstream: &TcpListener) -> Server {
    Server::start(example("tcp_proxy").arg(upstream.local_addr().unwrap().to_string()).stderr(Stdio::piped()))
}

#[test]
fn a_request_that_ends_with_a_half_close_gets_its_whole_answer() {
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = proxy_to(&upstream);
    let reversing = std::thread::spawn(move || {
        let (mut server, mut request) = (upstream.accept().unwrap().0, Vec::new());
        server.read_to_end(&mut request).unwrap();
        request.reverse();
        server.write_all(&request).unwrap();
    });
    let (mut request, mut answer) = (vec![0; 20 << 20], Vec::new());
    fastrand::Rng::with_seed(1).fill(&mut request);
    let mut client = TcpStream::connect(&proxy.address).unwrap();
    client.write_all(&request).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    client.read_to_end(&mut answer).unwrap();
    assert!(answer.iter().eq(request.iter().rev()));
    reversing.join().unwrap();
}

#[test]
fn a_reset_reaches_the_client_as_one_and_is_reported() {
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut proxy = proxy_to(&upstream);
    let mut client = TcpStream::connect(&proxy.address).unwrap();
    client.write_all(b"unread").unwrap();
    // Closing a socket with unread data resets it.
    upstream.accept().unwrap().0.peek(&mut [0]).unwrap();
    assert_eq!(client.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    let report = BufReader::new(proxy.child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(report.contains("reset"), "{report}");
}

#[test]
fn without_an_upstream_it_prints_its_usage() {
    let output = example("tcp_proxy").output().unwrap();
    assert!(!output.status.success());
    assert_eq!(String::from_utf8_lossy(&output.stderr), "tcp_proxy: usage: tcp_proxy UPSTREAM [HOST:PORT]\n");
}
