//! What a failure says.

use std::io;

use futures::AsyncWriteExt;
use phaseloop::net::TcpStream;
use phaseloop::sim::{Failure, FailureKind, Sim};
use phaseloop::time::{sleep, timeout};

use crate::support::ms;
use crate::{echo, idle, ping, read_all, secs, serve};

#[track_caller]
fn assert_says(failure: &Failure, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(failure.to_string().contains(part), "{part:?} is not in: {failure}"));
}

#[test]
fn an_error_or_a_panic_names_its_seed_its_host_and_its_time() {
    let fails = async || (sleep(secs(2)).await, Err(io::Error::other("no disk"))).1;
    let failure = Sim::new(17).host("db", fails).run(async |_| idle().await).unwrap_err();
    assert_eq!((failure.kind(), failure.host(), failure.elapsed()), (FailureKind::Error, Some("db"), secs(2)));
    assert_says(&failure, &["seed 17", "2.000s", "host \"db\"", "no disk"]);

    let panics = async || Ok(_ = phaseloop::set_timeout(secs(1), || panic!("in a callback")));
    let failure = Sim::new(0).host("db", panics).run(async |_| idle().await).unwrap_err();
    assert_eq!((failure.kind(), failure.host()), (FailureKind::Panic, Some("db")));
    assert_says(&failure, &["in a callback"]);

    let failure =
        Sim::new(0).run(async |_| phaseloop::spawn_blocking(|| panic!("in a job")).await.unwrap()).unwrap_err();
    assert_says(&failure, &["host \"client\" panicked", "in a job"]);
}

#[test]
fn a_deadlock_says_what_each_host_waits_for_and_where() {
    let never_reads = || serve(async |stream| (idle().await, stream));
    let hosts = Sim::new(0).host("web", never_reads).host("gone", async || Ok(())).host("frozen", idle);
    let line = line!() + 3;
    let run = hosts.time_limit(secs(10)).run(async |world| {
        world.pause("frozen");
        let mut stream = timeout(secs(30), TcpStream::connect("web:80")).await??;
        stream.set_keepalive_after(secs(1))?;
        stream.write_all(&vec![0; 1 << 20]).await
    });
    let failure = run.unwrap_err();
    assert_eq!((failure.kind(), failure.elapsed() < secs(1)), (FailureKind::Deadlock, true));
    let socket = format!("TCP stream made at {}:{line}", file!());
    let parts = [
        "host \"client\" waits in:",
        &socket,
        "client:32768 to web:80, with no room to write",
        "TCP listener made at",
        "host \"gone\" is not running",
        "host \"frozen\" is paused",
    ];
    assert_says(&failure, &parts);
}

#[test]
fn a_hang_behind_a_heartbeat_exceeds_the_time_limit_even_if_none_was_set() {
    let heartbeat = async || Ok(_ = phaseloop::set_interval(secs(1), || ()));
    for limit in [Some(secs(60)), None] {
        let sim = Sim::new(0).host("web", echo).host("beating", heartbeat);
        let run = limit.into_iter().fold(sim, Sim::time_limit).run(async |world| {
            let stream = TcpStream::connect("web:80").await?;
            world.partition("client", "web");
            read_all(&stream).await
        });
        let failure = run.unwrap_err();
        assert_eq!(failure.kind(), FailureKind::TimeLimit);
        assert!(limit.is_none_or(|limit| failure.elapsed() == limit));
        assert_says(&failure, &["time limit", "with nothing to read, and cut off", "interval made at"]);
    }
}

#[test]
fn the_page_has_the_latest_messages_and_keeps_their_text_as_text() {
    let hostile = "</script><img src=x onerror=alert(1)>";
    let run = Sim::new(0).host("web", echo).run(async |world| {
        let mut stream = TcpStream::connect("web:80").await.unwrap();
        for _ in 0..3000 {
            ping(&stream).await.unwrap();
        }
        world.partition("client", "web");
        stream.write_all(hostile.as_bytes()).await.unwrap();
        phaseloop::diagnostics::mark(hostile);
        sleep(ms(100)).await;
        panic!("{hostile}");
    });
    let mut page = Vec::new();
    run.unwrap_err().write_page(&mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    assert!(!page.contains("<img"));
    let data = page.split("class=\"run\">").nth(1).unwrap().split("</script>").next().unwrap();
    let data: serde_json::Value = serde_json::from_str(data).unwrap();
    let rows = data["rows"].as_array().unwrap();
    assert_eq!((rows.len(), &data["hosts"]), (10_000, &serde_json::json!(["web", "client"])));
    assert!(rows.iter().any(|row| row[4] == format!("marked {hostile:?}")));
    assert!(rows.iter().any(|row| row[4] == "cannot reach web"));
    let arrival = rows.iter().rfind(|row| row[2] == "arrived").unwrap();
    assert_eq!(rows[arrival[3].as_u64().unwrap() as usize][3], arrival[1]);
}
