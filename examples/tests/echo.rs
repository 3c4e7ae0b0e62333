//! The `echo` example, against std's sockets.

mod support;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::time::Duration;

use support::{Server, example, example_path};

fn connect(address: &str) -> TcpStream {
    let client = TcpStream::connect(address).unwrap();
    client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    client
}

fn expect(mut client: &TcpStream, wanted: &[u8]) {
    let mut received = vec![0; wanted.len()];
    client.read_exact(&mut received).unwrap();
    assert!(received == wanted);
}

/// The example, started by a shell that first runs `setup`.
fn after(setup: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup}; exec \"$0\" 127.0.0.1:0")]).arg(example_path("echo"));
    shell
}

#[test]
fn more_than_the_buffers_hold_comes_back_whole_and_then_the_end() {
    let server = Server::start(example("echo").arg("127.0.0.1:0"));
    let mut sent = vec![0; 16 << 20];
    fastrand::Rng::with_seed(1).fill(&mut sent);
    let client = connect(&server.address);
    std::thread::scope(|scope| {
        scope.spawn(|| (&client).write_all(&sent).and_then(|()| client.shutdown(Shutdown::Write)).unwrap());
        let mut received = Vec::new();
        (&client).read_to_end(&mut received).unwrap();
        assert!(received == sent);
    });
}

#[test]
fn a_client_that_does_not_read_holds_up_no_other_and_loses_nothing() {
    let server = Server::start(&mut example("echo"));
    let mut stuck = connect(&server.address);
    stuck.set_write_timeout(Some(Duration::from_millis(200))).unwrap();
    let (chunk, mut sent) = ((0..=250).cycle().take(1 << 16).collect::<Vec<u8>>(), Vec::new());
    while let Ok(count) = stuck.write(&chunk) {
        sent.extend(&chunk[..count]);
        assert!(sent.len() < 256 << 20, "the server reads without bound");
    }
    let mut other = connect(&server.address);
    other.write_all(b"hello").unwrap();
    expect(&other, b"hello");
    expect(&stuck, &sent);
}

#[test]
fn nine_thousand_clients_are_served_at_once_from_a_soft_limit_of_1024() {
    if phaseloop::io::raise_descriptor_limit().unwrap() < 9_200 {
        assert!(std::env::var_os("PHASELOOP_REQUIRE_TOOLS").is_none(), "the hard descriptor limit is too low");
        return eprintln!("skipped: the hard descriptor limit is too low");
    }
    let server = Server::start(&mut after("ulimit -Sn 1024"));
    let clients: Vec<_> = (0..9_000_u32)
        .map(|number| {
            let mut client = connect(&server.address);
            client.write_all(&number.to_be_bytes()).unwrap();
            // Now and then the server catches up, since a full backlog costs a second.
            if number % 100 == 0 {
                client.peek(&mut [0]).unwrap();
            }
            client
        })
        .collect();
    (0..9_000_u32).zip(&clients).for_each(|(number, client)| expect(client, &number.to_be_bytes()));
    // The server closes first, so that no port of this side is left lingering.
    drop(server);
}

#[test]
fn an_inherited_listener_serves_the_clients_that_queued_before_each_start() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    for _restart in 0..2 {
        let mut client = connect(&address);
        client.write_all(b"early").unwrap();
        let mut command = after("exec 3<&0 </dev/null; export LISTEN_PID=$$ LISTEN_FDS=1");
        let server = Server::start(command.stdin(OwnedFd::from(listener.try_clone().unwrap())));
        assert_eq!(server.address, address);
        expect(&client, b"early");
    }
}

#[test]
fn a_bad_or_busy_address_gets_one_line_and_a_failure() {
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let busy = busy.local_addr().unwrap().to_string();
    let cases: [(&[u8], _); 5] = [
        (busy.as_bytes(), "in use"),
        (b"127.0.0.1", "HOST:PORT"),
        (b"127.0.0.1:65536", "0 to 65535"),
        (b"two\nlines", "HOST:PORT"),
        (b"\xff", "HOST:PORT"),
    ];
    for (address, cause) in cases {
        let output = example("echo").arg(std::ffi::OsStr::from_bytes(address)).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), output.stdout.len(), error.lines().count()), (Some(1), 0, 1), "{error}");
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn help_is_given() {
    let output = example("echo").arg("--help").output().unwrap();
    assert!(output.status.success() && output.stdout.starts_with(b"usage: echo"));
}
