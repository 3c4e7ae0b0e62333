//! What the runtime itself prints.
#![cfg(feature = "http")]

use std::io::{self, BufRead, BufReader};

use phaseloop::http::{self, Body, Client, Request, Response};
use phaseloop::net::TcpListener;
use phaseloop::{block_on, spawn};

use crate::os;
use crate::support::in_own_process;

#[test]
fn a_full_standard_error_stops_no_request_and_each_message_is_printed_or_counted() {
    const REQUESTS: usize = 300;
    in_own_process(|| {
        let (reader, writer) = io::pipe().unwrap();
        let _redirect = os::redirect(io::stderr(), writer);
        block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let (url, client) = (format!("http://{}", listener.local_addr().unwrap()), Client::new());
            let fail = async |_: Request| Err::<Response<Body>, _>(io::Error::other("x".repeat(5_000)));
            spawn(http::serve(listener, fail).into_future());
            for _ in 0..REQUESTS {
                assert_eq!(client.get(&url).send().await.unwrap().status(), 500);
            }
        });
        let mut lines = BufReader::new(reader).lines().map(Result::unwrap).enumerate();
        let (printed, last) = lines.find(|(_, line)| !line.ends_with(&"x".repeat(5_000))).unwrap();
        assert_eq!(last, format!("phaseloop: dropped {} messages while standard error was full", REQUESTS - printed));
    });
}
