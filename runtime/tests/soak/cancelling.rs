//! The client, the server and file work in one process, with futures dropped at random points.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures::future::{join, join_all};
use futures::{AsyncWriteExt, StreamExt, stream};
use phaseloop::fs::{self, File, ReadStream};
use phaseloop::http::{self, Body, Client, Request, Response};
use phaseloop::net::TcpListener;
use phaseloop::time::{sleep, timeout};
use phaseloop::tls::{TlsAcceptor, TlsConnector};

use crate::exchange::payload_of_any_size;
use crate::server::{heap_size, new_path};
use crate::support::{count_own, ms};
use crate::{HANG_LIMIT, rounds};

/// For each protocol, and for files.
const TASKS: usize = 6;

/// On top of the loop's tables, each end of an HTTP/2 connection remembers a bounded number of cancelled streams.
const HEAP_SLACK: usize = 2 << 20;

#[derive(Default, Debug)]
struct Counts {
    whole: Cell<u64>,
    cancelled: Cell<u64>,
}

impl Counts {
    fn count<T>(&self, result: Option<T>) -> Option<T> {
        let counter = if result.is_some() { &self.whole } else { &self.cancelled };
        counter.set(counter.get() + 1);
        result
    }

    fn has_seen_both(&self) -> bool {
        self.whole.get() > 0 && self.cancelled.get() > 0
    }
}

/// Drops `future` after a random time or number of polls, unless it ends first.
async fn cancel_at_random<T>(random: &mut Rng, future: impl Future<Output = T>) -> Option<T> {
    let (most_polls, most_time) = (1 << random.u32(..8), 100_000 >> random.u32(..12));
    let (mut future, mut polls) = (pin!(future), random.u32(..most_polls));
    let counted = poll_fn(|cx| match future.as_mut().poll(cx) {
        Poll::Pending if polls == 0 => Poll::Ready(None),
        poll => {
            polls = polls.saturating_sub(1);
            poll.map(Some)
        }
    });
    timeout(Duration::from_micros(random.u64(..most_time)), counted).await.ok()?
}

async fn answer(request: Request) -> io::Result<Response> {
    let (head, mut body) = request.into_parts();
    Ok(Response::new(match head.uri.path() {
        "/echo" => body,
        "/collect" => body.bytes(usize::MAX).await?.into(),
        "/file" => {
            let path = new_path()?;
            let mut file = File::create(&path).await?;
            while let Some(chunk) = body.chunk().await? {
                file.write_all(&chunk).await?;
            }
            file.close().await?;
            Body::from_stream(ReadStream::from(File::open(&path).await?))
        }
        _ => Body::from_stream(stream::pending::<io::Result<Vec<u8>>>()),
    }))
}

struct Peer {
    name: String,
    client: Client,
    url: String,
}

/// HTTP/1.1 and HTTP/2, each plain and over TLS.
fn start_peers() -> Vec<Peer> {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let connector = TlsConnector::without_system_roots().with_roots_pem(identity.cert.pem()).unwrap();
    let acceptor = TlsAcceptor::from_pem(identity.cert.pem(), identity.signing_key.serialize_pem()).unwrap();
    let builder = Client::builder().tls(connector).idle_timeout(ms(500));
    let mut peers = Vec::new();
    for scheme in ["http", "https"] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        // An echo fails when its client leaves. Any other failure shows at the client.
        let server = http::serve(listener, answer).on_error(|_| ());
        phaseloop::spawn(if scheme == "https" { server.tls(acceptor.clone()) } else { server }.into_future());
        for (version, builder) in
            [("1.1", builder.clone().http1_only()), ("2", builder.clone().http2_prior_knowledge())]
        {
            peers.push(Peer { name: format!("{scheme} {version}"), client: builder.build(), url: url.clone() });
        }
    }
    peers
}

async fn one_request(peer: &Peer, random: &mut Rng, counts: &Counts) {
    let (sent, path) = (payload_of_any_size(random), random.choice(["echo", "collect", "file"]).unwrap());
    let pieces = stream::iter(sent.chunks(random.usize(1000..100_000))).map(io::Result::Ok);
    let body = if random.bool() { sent.into() } else { Body::from_stream(pieces) };
    let exchange = async {
        let response = peer.client.post(format!("{}/{path}", peer.url)).body(body).send().await?;
        response.error_for_status()?.bytes().await
    };
    let result = if random.bool() { Some(exchange.await) } else { cancel_at_random(random, exchange).await };
    if let Some(result) = counts.count(result) {
        let received = result.unwrap_or_else(|error| panic!("{}, {} bytes: {error}", peer.name, sent.len()));
        assert!(received == sent, "{}: a wrong byte from /{path}", peer.name);
    }
}

/// Gives up some changes to `path`, and then awaits a write.
async fn one_write(path: &Path, other: &Path, random: &mut Rng, counts: &Counts) {
    for _ in 0..random.usize(1..4) {
        let (old, kind) = (payload_of_any_size(random), random.u8(..5));
        let change = async {
            match kind {
                0 => fs::write(path, old).await,
                1 => File::create(path).await?.write_all(old).await,
                2 => fs::write(other, old).await.and(fs::rename(other, path).await),
                3 => fs::write(other, old).await.and(fs::copy(other, path).await).map(drop),
                _ => fs::write(path, old).await.and(fs::remove_file(path).await),
            }
        };
        counts.count(cancel_at_random(random, change).await).transpose().unwrap();
    }
    let last = payload_of_any_size(random);
    fs::write(path, last).await.unwrap();
    // Time for a write that was overtaken to do its harm.
    sleep(ms(random.u64(..3))).await;
    assert!(std::fs::read(path).unwrap() == last, "the file does not hold the last awaited write");
}

/// Lasts for `length`, and then until work of every kind has been both finished and cancelled.
async fn round(peers: &[Peer], directory: &Path, random: &mut Rng, length: Duration) {
    let (start, files) = (Instant::now(), &Counts::default());
    let counts: Vec<_> = peers.iter().map(|_| Counts::default()).collect();
    let goes_on = |counts: &Counts| {
        assert!(start.elapsed() < length + HANG_LIMIT, "{counts:?}");
        start.elapsed() < length || !counts.has_seen_both()
    };
    let requests = join_all(peers.iter().zip(&counts).flat_map(|pair| [pair; TASKS]).map(|(peer, counts)| {
        let mut random = random.fork();
        async move {
            while goes_on(counts) {
                one_request(peer, &mut random, counts).await;
            }
        }
    }));
    let writes = join_all((0..TASKS).map(|task| {
        let [path, other]: [PathBuf; 2] = ["file", "other"].map(|name| directory.join(format!("{name}-{task}")));
        let mut random = random.fork();
        async move {
            while goes_on(files) {
                one_write(&path, &other, &mut random, files).await;
            }
        }
    }));
    join(requests, writes).await;
    for (name, counts) in peers.iter().map(|peer| &*peer.name).zip(&counts).chain([("files", files)]) {
        println!("{name:>12}: {} whole, {} cancelled", counts.whole.get(), counts.cancelled.get());
    }
}

pub(crate) async fn run() {
    let (peers, directory, mut random) = (start_peers(), tempfile::tempdir().unwrap(), Rng::with_seed(1));
    // These keep the HTTP/2 connections open throughout, so that what a stream leaves behind adds up.
    let _held = join_all(peers.iter().map(async |peer| peer.client.get(&peer.url).send().await.unwrap())).await;
    // The loop opens the descriptor for precise timers at its first use.
    sleep(Duration::from_micros(500)).await;
    let (mut warm, (count, length)) = (None, rounds());
    let fresh_descriptors = count_own("fd");
    for _ in 0..count {
        round(&peers, directory.path(), &mut random, length).await;
        let is_flat =
            || count_own("fd") <= fresh_descriptors && warm.is_none_or(|warm| heap_size() <= warm + HEAP_SLACK);
        let start = Instant::now();
        while !is_flat() && start.elapsed() < HANG_LIMIT {
            sleep(ms(20)).await;
        }
        println!("{} descriptors ({fresh_descriptors} at first), {} KiB of heap", count_own("fd"), heap_size() / 1024);
        assert!(is_flat(), "something is left over");
        warm.get_or_insert(heap_size());
    }
}
