//! `shed_load`. Handlers block the loop by moving its virtual clock, so every figure here is exact.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::AsyncReadExt;
use futures::task::AtomicWaker;
use phaseloop::http::{Body, Request};
use phaseloop::time::{self, sleep, sleep_until};

use crate::harness::*;
use crate::support::ms;

thread_local! {
    /// The clients share the server's loop, and must not wait for its timers phase to send what is due.
    static CLIENTS: AtomicWaker = const { AtomicWaker::new() };
}

async fn until(due: Instant) {
    let mut timer = pin!(sleep_until(due));
    poll_fn(|cx| {
        CLIENTS.with(|clients| clients.register(cx.waker()));
        if time::now() >= due { Poll::Ready(()) } else { timer.as_mut().poll(cx) }
    })
    .await;
}

/// `/now/MILLISECONDS` blocks for that long at once. `/yield/..`, `/sleep/..` and `/query/..` wait before they do.
async fn work(request: Request) -> &'static str {
    let (kind, cost) = request.uri().path()[1..].split_once('/').unwrap();
    match kind {
        "yield" => phaseloop::yield_now().await,
        "sleep" => sleep(ms(2)).await,
        "query" => sleep(ms(30)).await,
        _ => {}
    }
    time::advance(ms(cost.parse().unwrap()));
    CLIENTS.with(AtomicWaker::wake);
    "hello"
}

fn server() -> TestServer {
    TestServer::with(work, |server| server.shed_load(ms(5)))
}

#[derive(Default, Debug)]
struct Outcome {
    delays: Vec<Duration>,
    refused: usize,
}

/// Sends each request at its time, whether or not earlier ones have been answered.
async fn offer(server: &TestServer, http2: bool, requests: impl IntoIterator<Item = (Duration, String)>) -> Outcome {
    let (outcome, mut tasks) = (Rc::new(RefCell::new(Outcome::default())), Vec::new());
    let (multiplexed, idle) = (Rc::new(server.http2().await), Rc::new(RefCell::new(Vec::new())));
    for _ in 0..if http2 { 0 } else { 300 } {
        let mut client = server.connect().await;
        client.get("/now/0").await;
        idle.borrow_mut().push(client.0);
    }
    let start = time::now();
    for (offset, path) in requests {
        until(start + offset).await;
        let outcome = outcome.clone();
        let record = move |status: u16, due: Instant| match status {
            200 => outcome.borrow_mut().delays.push(time::now() - due),
            503 => outcome.borrow_mut().refused += 1,
            other => panic!("{other}"),
        };
        if http2 {
            let client = multiplexed.clone();
            tasks.push(phaseloop::spawn(async move { record(client.get(&path).await.0, start + offset) }));
            continue;
        }
        // A client that finds no connection has given up.
        let Some(mut stream) = idle.borrow_mut().pop() else { continue };
        let request = format!("GET {path} HTTP/1.1\r\nhost: x\r\n\r\n");
        assert_eq!(stream.try_write(request.as_bytes()).unwrap(), request.len());
        let idle = idle.clone();
        tasks.push(phaseloop::spawn(async move {
            let mut response = [0; 500];
            assert!(stream.read(&mut response).await.unwrap() > 12);
            record(str::from_utf8(&response[9..12]).unwrap().parse().unwrap(), start + offset);
            idle.borrow_mut().push(stream);
        }));
    }
    futures::future::try_join_all(tasks).await.unwrap();
    outcome.borrow_mut().delays.sort();
    outcome.take()
}

/// Requests at random times, `rate` a second on average.
fn steady(rate: u32, length: Duration, path: &str) -> Vec<(Duration, String)> {
    let mut random = fastrand::Rng::with_seed(5);
    let count = (length * rate).as_secs();
    let mut requests: Vec<_> = (0..count).map(|_| (length.mul_f64(random.f64()), path.to_owned())).collect();
    requests.sort();
    requests
}

#[phaseloop::test(virtual_time)]
async fn at_twice_its_capacity_a_server_answers_nearly_that_capacity_in_time() {
    for (http2, path) in
        [(false, "/now/1"), (false, "/yield/1"), (false, "/sleep/1"), (false, "/query/1"), (true, "/now/1")]
    {
        let Outcome { delays, refused } = offer(&server(), http2, steady(2000, seconds(3), path)).await;
        let in_time = delays.iter().filter(|delay| **delay <= ms(250)).count();
        let median = delays[delays.len() / 2];
        let own_wait = if path == "/query/1" { ms(30) } else { ms(0) };
        assert!(
            in_time >= 2550 && median <= own_wait + ms(25),
            "{path} {http2}: {in_time} in time, {refused} refused, {median:?}"
        );
    }
}

#[phaseloop::test(virtual_time)]
async fn a_burst_or_a_slow_handler_below_capacity_sheds_nothing() {
    let burst = (0..200).map(|index| (ms(500) + ms(index) / 10, "/now/2".to_owned())).collect();
    let slow_handlers = (0..5).map(|index| (ms(500) * index, format!("/now/{}", 110 + index / 4 * 200))).collect();
    for extra in
        [burst, slow_handlers, vec![(ms(500), "/now/400".to_owned())], vec![(ms(500), "/sleep/400".to_owned())]]
    {
        let mut requests = [steady(500, seconds(2), "/now/1"), extra].concat();
        requests.sort();
        let outcome = offer(&server(), false, requests).await;
        assert!(outcome.refused == 0 && *outcome.delays.last().unwrap() > ms(300), "{}", outcome.refused);
    }
}

#[phaseloop::test(virtual_time)]
async fn a_lone_client_of_a_slow_handler_is_never_refused() {
    let server = server();
    let mut client = server.connect().await;
    for round in 0..50 {
        assert_eq!(client.get(if round % 10 < 7 { "/now/50" } else { "/now/0" }).await, hello());
    }
}

#[phaseloop::test(virtual_time)]
async fn refusals_end_with_the_overload() {
    let server = server();
    assert!(offer(&server, false, steady(2000, seconds(1), "/now/1")).await.refused > 500);
    sleep(ms(100)).await;
    assert_eq!(offer(&server, false, vec![(ms(0), "/now/1".to_owned()); 200]).await.refused, 0);
}

/// On the real clock, where even an empty turn takes time.
#[phaseloop::test]
async fn an_idle_server_sleeps_however_small_its_target() {
    let server = TestServer::with(routes, |server| server.shed_load(Duration::ZERO));
    assert_eq!(server.connect().await.get("/").await, hello());
    let before = phaseloop::current_turn();
    sleep(ms(100)).await;
    let turns = phaseloop::current_turn() - before;
    assert!(turns < 100, "{turns}");
}

#[cfg(feature = "diagnostics")]
#[test]
fn a_refusal_says_when_to_retry_and_shows_in_the_metrics() {
    let metrics = phaseloop::diagnostics::Metrics::new();
    let diagnostics = phaseloop::diagnostics::Diagnostics::new().metrics(&metrics);
    let runtime = phaseloop::Runtime::builder().virtual_time(true).diagnostics(diagnostics).build().unwrap();
    let refused: u64 = runtime.block_on(async {
        let server = server();
        let client = server.http2().await;
        let keep_asking = async |_| {
            let mut refused = 0;
            for _ in 0..20 {
                let response = client.send("GET", "/now/2", Body::empty()).await.unwrap();
                assert_eq!(
                    response.headers().get("retry-after").is_some_and(|value| value == "1"),
                    response.status() == 503
                );
                refused += u64::from(response.status() == 503);
            }
            refused
        };
        futures::future::join_all((0..50).map(keep_asking)).await.into_iter().sum()
    });
    assert!(refused > 0);
    assert_eq!(metrics.snapshot().requests_shed, refused);
    assert!(metrics.prometheus().contains(&format!("phaseloop_requests_shed_total {refused}\n")));
}
