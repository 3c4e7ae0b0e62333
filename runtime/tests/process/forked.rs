//! A Rust child of a Rust parent. Each test is both, the child in a second run of itself.

use std::io::ErrorKind;

use phaseloop::process::{Command, Stdio, parent_channel};
use phaseloop::{Phase, block_on, current_phase};
use serde::{Deserialize, Serialize};

use crate::support::{is_rerun, rerun};
use crate::{os, sh};

/// Succeeds if it has no trace of a channel. `$0` is the number that the channel has in its parent.
const NO_CHANNEL: &str = r#"! env | grep NODE_CHANNEL && ! test -S "/proc/self/fd/$0""#;

fn own_child() -> Command {
    let mut command = Command::from(rerun());
    command.stdout(Stdio::null());
    command
}

fn assert_forked_child_succeeds() {
    block_on(async {
        let (mut child, channel) = own_child().fork().unwrap();
        assert_eq!(channel.recv::<String>().await.unwrap().unwrap(), "done");
        assert!(child.wait().await.unwrap().success());
    });
}

#[derive(Serialize, Deserialize, PartialEq, Debug)]
struct Job {
    id: u64,
    text: String,
}

#[test]
fn typed_messages_go_both_ways_in_order_until_the_parent_disconnects() {
    block_on(async {
        if let Some(parent) = parent_channel().unwrap() {
            assert!(parent_channel().unwrap().is_none());
            while let Some(Job { id, text }) = parent.recv().await.unwrap() {
                parent.send(&Job { id, text: text.to_uppercase() }).await.unwrap();
            }
            return;
        }
        assert!(!is_rerun());
        let (mut child, channel) = own_child().fork().unwrap();
        for id in (0..200).chain([u64::MAX]) {
            channel.send(&Job { id, text: "é\n\"\0".into() }).await.unwrap();
            assert_eq!(channel.recv().await.unwrap(), Some(Job { id, text: "É\n\"\0".into() }));
            assert_eq!(current_phase(), Phase::Poll);
        }
        drop(channel);
        assert!(child.wait().await.unwrap().success());
    });
}

#[test]
fn a_grandchild_gets_no_channel_before_or_after_the_child_takes_it() {
    if !is_rerun() {
        return assert_forked_child_succeeds();
    }
    let number = std::env::var("NODE_CHANNEL_FD").unwrap();
    block_on(async {
        assert!(sh(NO_CHANNEL).arg(&number).status().await.unwrap().success());
        let parent = parent_channel().unwrap().unwrap();
        assert!(sh(NO_CHANNEL).arg(&number).status().await.unwrap().success());
        parent.send("done").await.unwrap();
    });
}

#[test]
fn a_grandchild_that_std_starts_gets_no_channel_either() {
    if !is_rerun() {
        return assert_forked_child_succeeds();
    }
    let number = std::env::var("NODE_CHANNEL_FD").unwrap();
    assert!(os::in_single_thread(|| block_on(async {
        parent_channel().unwrap().unwrap().send("done").await.unwrap();
        sh(NO_CHANNEL).arg(&number).as_std_mut().status().unwrap().success()
    })));
}

#[test]
fn a_command_can_fork_again_and_spawn_without_a_channel_in_between() {
    block_on(async {
        let mut command = sh(r#"test -S "/proc/self/fd/${NODE_CHANNEL_FD:-none}""#);
        for _ in 0..2 {
            assert!(command.fork().unwrap().0.wait().await.unwrap().success());
            assert!(!command.status().await.unwrap().success());
        }
    });
}

#[test]
fn a_stale_variable_never_takes_a_descriptor_that_belongs_to_something_else() {
    if !is_rerun() {
        for value in ["1", "3", "4", "999", "-1", "three"] {
            let output = rerun().env("NODE_CHANNEL_FD", value).output().unwrap();
            assert!(output.status.success(), "{value}: {output:?}");
        }
        return;
    }
    let _likely_3_and_4 = std::os::unix::net::UnixStream::pair().unwrap();
    let error = block_on(async { parent_channel().unwrap_err() });
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().contains("NODE_CHANNEL_FD"));
}

#[test]
fn starting_a_child_leaves_a_channel_that_the_program_owns_as_it_is() {
    if !is_rerun() {
        return assert_forked_child_succeeds();
    }
    let number = std::env::var("NODE_CHANNEL_FD").unwrap();
    let mut own = os::own_socket(number.parse().unwrap());
    block_on(async {
        assert!(sh(NO_CHANNEL).arg(&number).status().await.unwrap().success());
        let mut forking = sh(r#"test "$NODE_CHANNEL_FD" != "$0" && ! test -S "/proc/self/fd/$0""#);
        assert!(forking.arg(&number).fork().unwrap().0.wait().await.unwrap().success());
        // The variable passes the channel on, which works only if the descriptor is still inheritable.
        let mut passing = sh(r#"test -S "/proc/self/fd/$NODE_CHANNEL_FD""#);
        assert!(passing.env("NODE_CHANNEL_FD", &number).status().await.unwrap().success());
    });
    std::io::Write::write_all(&mut own, b"\"done\"\n").unwrap();
}
