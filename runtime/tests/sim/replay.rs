//! One seed gives one run, and the check finds what breaks that.

use std::collections::{BTreeSet, HashSet};

use phaseloop::diagnostics::mark;
use phaseloop::net::{TcpStream, UdpSocket};
use phaseloop::sim::{Failure, FailureKind, Faults, Sim, explore, run_twice};
use phaseloop::time::{sleep, timeout};

use crate::support::{is_rerun, ms, rerun};
use crate::{echo, ping, read_all, secs, serve, udp_echo};

/// Connections, datagrams, jobs and timers under faults. It ends in a failure, whose page holds all that happened.
fn busy_run(sim: Sim) -> Result<(), Failure> {
    sim.host("a", echo).host("b", udp_echo).run(async |world| {
        let faults = Faults::among(["a", "b", "client"]).partitions().bad_links().crashes().pauses().every(ms(200));
        let work = async |_| {
            for _ in 0..20 {
                let exchange = async {
                    let socket = UdpSocket::bind("0.0.0.0:0")?;
                    socket.send_to(b"x", "b:80").await.and(socket.recv(&mut [0]).await)?;
                    ping(&TcpStream::connect("a:80").await?).await
                };
                mark(format_args!("{:?}", timeout(ms(100), exchange).await));
            }
        };
        futures::join!(world.draw_faults(&faults, secs(2)), futures::future::join_all((0..4).map(work)));
        std::future::pending().await
    })
}

fn page_of(seed: u64) -> Vec<u8> {
    let mut page = Vec::new();
    busy_run(Sim::new(seed)).unwrap_err().write_page(&mut page).unwrap();
    page
}

#[test]
fn a_seed_gives_the_same_run_in_another_process_whatever_ran_before() {
    if is_rerun() {
        return std::fs::write(std::env::var_os("PAGE").unwrap(), page_of(3)).unwrap();
    }
    let pages: Vec<_> = (0..5).map(page_of).collect();
    assert_eq!(pages.iter().map(Vec::len).collect::<BTreeSet<_>>().len(), 5);
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(rerun().env("PAGE", file.path()).output().unwrap().status.success());
    assert!(std::fs::read(file.path()).unwrap() == pages[3]);
}

#[test]
fn the_check_finds_no_difference_in_a_run_that_only_the_seed_decides() {
    for seed in 0..20 {
        assert_eq!(run_twice(seed, busy_run).unwrap_err().kind(), FailureKind::Deadlock);
    }
}

#[test]
fn the_check_names_the_message_and_the_task_that_a_hash_order_changes() {
    let line = line!() + 4;
    let checked = run_twice(0, |sim| {
        sim.host("b", udp_echo).run(async |_| {
            let keys = HashSet::<u8>::from_iter(0..=255);
            let task = phaseloop::spawn(async {
                let message: Vec<_> = [b'.'; 100].into_iter().chain(keys).collect();
                UdpSocket::bind("0.0.0.0:0")?.send_to(&message, "b:80").await
            });
            task.await?
        })
    });
    let failure = checked.unwrap_err();
    assert_eq!((failure.kind(), failure.host()), (FailureKind::Divergence, Some("client")));
    for part in
        ["client sent to b: datagram", "the bytes differ further on", &format!("task made at {}:{line}", file!())]
    {
        assert!(failure.to_string().contains(part), "{part} in {failure}");
    }
}

#[test]
fn the_check_finds_the_real_clock() {
    let began = std::time::Instant::now();
    let failure = run_twice(0, |sim| sim.run(async |_| sleep(began.elapsed() * 1000).await)).unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Divergence);
}

#[test]
fn exploring_stops_at_the_first_seed_whose_test_panics_or_returns_an_error() {
    let failure = explore(0..10, |sim| sim.run(async |world| assert!(world.seed() < 4))).unwrap_err();
    assert_eq!((failure.seed(), failure.kind()), (4, FailureKind::Panic));
    let failure = explore([9, 2], |sim| sim.run(async |_| Err::<(), _>("wrong"))).unwrap_err();
    assert_eq!((failure.seed(), failure.kind()), (9, FailureKind::Error));
    let failure =
        explore(0..10, |sim| sim.run(async |world| world.seed()).map(|seed| assert_ne!(seed, 6))).unwrap_err();
    assert_eq!((failure.seed(), failure.kind()), (6, FailureKind::Panic));
}

#[test]
fn neither_the_length_of_a_tls_handshake_nor_the_bytes_of_later_records_change_a_run() {
    let run = |seed, signature_length, ciphertext: [u8; 2]| {
        let sink = || serve(async |stream| read_all(&stream).await);
        let ran = Sim::new(seed).host("a", sink).run(async |world| {
            let stream = TcpStream::connect("a:80").await.unwrap();
            stream.try_write(&[22, 3].repeat(signature_length)).unwrap();
            sleep(secs(1)).await;
            stream.try_write(&[23, 3]).unwrap();
            let chunk = ciphertext.repeat(20_000);
            let room: usize = std::iter::from_fn(|| stream.try_write(&chunk).ok()).sum();
            stream.writable().await.unwrap();
            (room, world.elapsed())
        });
        ran.unwrap()
    };
    for seed in 0..10 {
        assert_eq!(run(seed, 70, [0, 0]), run(seed, 72, [22, 3]));
    }
}

/// Requests `path` twice in one turn of the server, in two runs that must be the same.
#[cfg(feature = "files")]
fn assert_files_repeat(files: phaseloop::http::Files, path: &str, status: u16) {
    use phaseloop::{http, net::TcpListener};
    let checked = run_twice(0, |sim| {
        let files = files.clone();
        let web = move || {
            let files = files.clone();
            async move { http::serve(TcpListener::bind("0.0.0.0:80")?, files).await }
        };
        sim.links(crate::steady(ms(1))).host("web", web).run(async |world| {
            let get = async || http::Client::new().get(format!("http://{}/{path}", world.address("web"))).send().await;
            let (first, second) = futures::try_join!(get(), get())?;
            assert_eq!([first.status(), second.status()], [status; 2]);
            std::io::Result::Ok(())
        })
    });
    checked.unwrap();
}

#[test]
#[cfg(feature = "files")]
fn static_files_repeat_whatever_their_own_cache_holds() {
    assert_files_repeat(phaseloop::http::Files::new("tests"), "sim/main.rs", 200);
}

#[test]
#[cfg(feature = "files")]
fn static_files_repeat_whether_or_not_the_kernel_remembers_a_missing_name() {
    let folder = tempfile::tempdir().unwrap();
    assert_files_repeat(phaseloop::http::Files::new(folder.path()), "missing", 404);
}
