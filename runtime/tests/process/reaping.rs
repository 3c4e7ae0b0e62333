use std::io::{BufRead, BufReader};
use std::process::Stdio;

use futures::future::join_all;
use phaseloop::process::Command;
use phaseloop::signal::SignalKind;
use phaseloop::{Phase, block_on, current_phase};

use crate::support::{count_own, in_own_process, is_rerun, rerun};
use crate::{assert_waits, cat, os, sh, until};

#[test]
fn a_hundred_dropped_children_leave_no_zombie_even_after_their_runtime() {
    in_own_process(|| {
        let before = (count_own("fd"), count_own("task"));
        let (reader, writer) = std::io::pipe().unwrap();
        let mut command = Command::new("cat");
        command.stdin(reader);
        let pids: Vec<u32> =
            block_on(async move { (0..100).map(|_| command.spawn().unwrap().id().unwrap()).collect() });
        assert!(pids.iter().all(|&pid| os::state_of(pid).is_some_and(|state| state != 'Z')), "a drop does not kill");
        drop(writer);
        until(|| pids.iter().all(|&pid| os::state_of(pid).is_none()));
        until(|| (count_own("fd"), count_own("task")) == before);
    });
}

#[test]
fn kill_on_drop_kills_and_reaps_even_when_a_shutdown_drops_the_child() {
    let pid = block_on(async {
        let mut child = Command::new("sleep").arg("600").kill_on_drop(true).spawn().unwrap();
        let pid = child.id().unwrap();
        phaseloop::spawn(async move { child.wait().await });
        phaseloop::yield_now().await;
        pid
    });
    until(|| os::state_of(pid).is_none());
}

#[test]
fn the_children_of_other_code_are_left_for_it_to_reap() {
    let mut foreign = std::process::Command::new("sh").args(["-c", "exit 5"]).spawn().unwrap();
    until(|| os::state_of(foreign.id()) == Some('Z'));
    let dropped = block_on(async {
        sh("true").status().await.unwrap();
        cat().id().unwrap()
    });
    until(|| os::state_of(dropped).is_none());
    assert_eq!(foreign.wait().unwrap().code(), Some(5));
}

#[test]
fn a_reaped_pid_is_never_signalled() {
    // The kernel would answer this with an error, whether or not the pid is in use.
    let probe = SignalKind::from_raw(1_000);
    block_on(async {
        let mut awaited = sh("true").spawn().unwrap();
        awaited.wait().await.unwrap();
        awaited.send_signal(probe).unwrap();
        awaited.kill().await.unwrap();

        let mut reaped_by_others = sh("true").spawn().unwrap();
        os::reap(reaped_by_others.id().unwrap());
        reaped_by_others.send_signal(probe).unwrap();
        assert_eq!(reaped_by_others.wait().await.unwrap_err().raw_os_error(), Some(libc::ECHILD));
    });
}

#[test]
fn statuses_arrive_where_pidfds_are_refused() {
    in_own_process(|| {
        os::refuse(libc::SYS_pidfd_open);
        let threads = count_own("task");
        block_on(async {
            let statuses = join_all((0..20).map(|code| sh(&format!("exit {code}")).status())).await;
            assert!(statuses.into_iter().map(|status| status.unwrap().code().unwrap()).eq(0..20));

            let mut child = cat();
            let input = child.stdin.take();
            assert_waits(child.wait()).await;
            assert!(count_own("task") > threads, "a thread stands in for the pidfd");
            drop(input);
            assert_eq!((child.wait().await.unwrap().success(), current_phase()), (true, Phase::Poll));
        });
        until(|| count_own("task") == threads);
    });
}

/// This process traces the child of a second one, and so holds its status back.
#[test]
fn a_status_arrives_when_the_pidfd_fires_before_the_child_can_be_reaped() {
    if is_rerun() {
        return block_on(async {
            let mut child = sh("read line; exit 9").spawn().unwrap();
            let pid = child.id().unwrap();
            eprintln!("{pid}");
            until(|| os::state_of(pid) == Some('Z'));
            assert_waits(child.wait()).await;
            eprintln!("still waiting");
            assert_eq!(child.wait().await.unwrap().code(), Some(9));
        });
    }
    let mut parent = rerun().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(parent.stderr.take().unwrap()).lines().map(Result::unwrap);
    let pid = lines.next().unwrap().parse().unwrap();
    os::trace(pid);
    parent.stdin = None;
    assert_eq!(lines.next().unwrap(), "still waiting");
    os::reap(pid);
    assert!(parent.wait().unwrap().success());
}
