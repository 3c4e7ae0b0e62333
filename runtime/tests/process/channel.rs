//! The channel's parent side, against children that write exactly the bytes that a test needs.

use std::io::ErrorKind;

use futures::future::join_all;
use futures::{AsyncWriteExt, join};
use phaseloop::process::{Channel, Child, Stdio};
use phaseloop::{Phase, block_on, current_phase, run, set_timeout, spawn};
use serde_json::{Value, json};

use crate::support::{Log, in_own_process, ms};
use crate::{assert_waits, os, start};

/// Forks a script that has the channel as descriptor 3. Only bash takes numbers above 9.
fn fork_script(script: &str) -> (Child, Channel) {
    let mut command = phaseloop::process::Command::new("bash");
    command.args(["-c", &format!("exec 3<&$NODE_CHANNEL_FD; {script}")]);
    command.stdin(Stdio::piped()).kill_on_drop(true).fork().unwrap()
}

/// A channel that receives `bytes`, and then the end.
fn receiving(bytes: Vec<u8>) -> Channel {
    let (mut child, channel) = fork_script("cat >&3");
    spawn(async move {
        child.stdin.as_mut().unwrap().write_all(&bytes).await.unwrap();
        child.wait().await.unwrap();
    });
    channel
}

/// A child that sends everything back, once its input is closed.
fn late_echo() -> (Child, Channel) {
    fork_script("read; exec cat <&3 >&3")
}

async fn everything(channel: &Channel) -> Vec<Result<Value, ErrorKind>> {
    let mut all = Vec::new();
    while let Some(message) = channel.recv().await.transpose() {
        all.push(message.map_err(|error| error.kind()));
    }
    all
}

#[test]
fn bad_messages_cost_only_themselves() {
    let long = format!("\"{}\"", "x".repeat(100_000));
    let bytes = [b"1\n{oops\n2\r\n\"\xff\"\n", long.as_bytes(), b"\n3\n{\"cut\":"].concat();
    block_on(async {
        let mut channel = receiving(bytes);
        channel.set_message_limit(1_000);
        let bad = || Err(ErrorKind::InvalidData);
        let expected = [Ok(json!(1)), bad(), Ok(json!(2)), bad(), bad(), Ok(json!(3)), Err(ErrorKind::UnexpectedEof)];
        assert_eq!(everything(&channel).await, expected);
    });
}

#[test]
fn a_message_of_the_wrong_type_is_quoted_in_the_error() {
    block_on(async {
        let channel = receiving(b"[\"seven\"]\n7\n".into());
        let error = channel.recv::<u32>().await.unwrap_err().to_string();
        assert!(error.contains("seven") && error.contains("expected u32"), "{error}");
        assert_eq!(channel.recv().await.unwrap(), Some(7));
    });
}

#[test]
fn a_message_that_never_ends_is_refused_as_soon_as_it_is_over_the_limit() {
    block_on(async {
        let (_child, mut channel) = fork_script("printf '%2000s' >&3; read");
        channel.set_message_limit(1_000);
        assert!(channel.recv::<Value>().await.unwrap_err().to_string().contains("limit of 1000 bytes"));
    });
}

#[test]
fn messages_that_cannot_be_delivered_are_refused_before_anything_is_sent() {
    block_on(async {
        let (mut child, mut channel) = late_echo();
        child.stdin = None;
        channel.set_message_limit(20);
        let keyed_by_tuple = std::collections::BTreeMap::from([((1, 2), 3)]);
        let refused = [
            channel.send(&"x".repeat(19)).await,
            channel.send(&json!({ "cmd": "NODE_X" })).await,
            channel.send(&keyed_by_tuple).await,
        ];
        assert_eq!(refused.map(|result| result.unwrap_err().kind()), [ErrorKind::InvalidInput; 3]);
        channel.send(&"x".repeat(18)).await.unwrap();
        channel.disconnect().await.unwrap();
        assert_eq!(everything(&channel).await, [Ok(json!("x".repeat(18)))]);
    });
}

#[test]
fn a_send_waits_for_a_slow_child_and_a_cancelled_one_is_whole_or_absent() {
    let big = "x".repeat(1_000_000);
    block_on(async {
        let (mut child, channel) = late_echo();
        assert_waits(channel.recv::<Value>()).await;
        assert_waits(channel.send(&big)).await;
        assert_waits(channel.send("never began")).await;
        child.stdin = None;
        let finish = async {
            channel.send("last").await.unwrap();
            assert_eq!(current_phase(), Phase::Poll);
            channel.disconnect().await.unwrap();
        };
        assert!(join!(finish, everything(&channel)).1 == [Ok(json!(big)), Ok(json!("last"))]);
    });
}

#[test]
fn a_receiver_that_waits_already_finishes_a_cancelled_send() {
    let big = "x".repeat(1_000_000);
    block_on(async {
        let (mut child, channel) = fork_script("read; head -n 1 <&3 | wc -c >&3");
        let channel = std::rc::Rc::new(channel);
        let receiver = channel.clone();
        let answer = spawn(async move { receiver.recv::<usize>().await.unwrap() });
        phaseloop::yield_now().await;
        assert_waits(channel.send(&big)).await;
        child.stdin = None;
        assert_eq!(answer.await.unwrap(), Some(big.len() + 3));
    });
}

#[test]
fn the_messages_of_several_tasks_do_not_mix() {
    let messages: Vec<String> = ('a'..='f').map(|letter| letter.to_string().repeat(300_000)).collect();
    block_on(async {
        let (mut child, channel) = late_echo();
        child.stdin = None;
        let sends = join_all(messages.iter().map(|message| channel.send(message)));
        let (sent, received) = join!(sends, join_all(messages.iter().map(|_| channel.recv::<String>())));
        assert!(sent.iter().all(Result::is_ok));
        let mut received: Vec<String> = received.into_iter().map(|message| message.unwrap().unwrap()).collect();
        received.sort();
        assert!(received == messages);
    });
}

#[test]
fn a_child_that_leaves_messages_unread_is_an_ordinary_disconnect() {
    in_own_process(|| {
        os::set_default(libc::SIGPIPE);
        block_on(async {
            let (mut child, channel) = fork_script("read; echo 1 >&3");
            channel.send("unread").await.unwrap();
            child.wait().await.unwrap();
            assert_eq!(everything(&channel).await, [Ok(json!(1))]);
            assert_eq!(channel.send("late").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
        });
    });
}

#[test]
fn an_endless_stream_of_internal_messages_does_not_starve_timers() {
    block_on(async {
        let (_child, channel) = fork_script(r#"echo 1 >&3; exec yes '{"cmd":"NODE_X"}' >&3 2>&-"#);
        assert_eq!(channel.recv().await.unwrap(), Some(1));
        assert!(phaseloop::time::timeout(ms(20), channel.recv::<Value>()).await.is_err());
    });
}

#[test]
fn only_a_channel_that_is_awaited_and_has_a_ref_holds_the_loop() {
    for has_ref in [false, true] {
        let log = Log::default();
        run(|| {
            let ((child, channel), log) = (late_echo(), log.clone());
            set_timeout(ms(if has_ref { 5 } else { 3_600_000 }), || drop(child)).unref();
            if !has_ref {
                channel.unref();
            }
            start(async move { log.push(format!("{:?} {:?}", channel.recv::<u8>().await.unwrap(), current_phase())) });
        });
        assert_eq!(log.take(), if has_ref { &["None Poll"][..] } else { &[] });
    }
}

/// `PHASELOOP_FUZZ_ROUNDS` sets how many lines are tried.
#[test]
fn fuzz_each_line_is_delivered_refused_or_kept_as_node_would() {
    const SEEDS: [&str; 7] = [
        r#"{"cmd":"\u004eODE_X"}"#,
        r#"{"cmd":"NODE_CLUSTER","a":[1,2.5,null]}"#,
        r#"{"cmd":"NODE_"}"#,
        r#"{"cmd":7,"text":"NODE_X\n"}"#,
        r#"["cmd","NODE_X"]"#,
        r#"{"inner":{"cmd":"NODE_X"}}"#,
        r#""é\u00e9""#,
    ];
    let rounds: u64 = std::env::var("PHASELOOP_FUZZ_ROUNDS").map_or(5_000, |rounds| rounds.parse().unwrap());
    let first_seed: u64 = std::env::var("PHASELOOP_FUZZ_SEED").map_or(0, |seed| seed.parse().unwrap());
    for first in (0..rounds).step_by(5_000) {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(first_seed.wrapping_add(first)), Vec::new());
        for _ in first..rounds.min(first + 5_000) {
            let mut line = random.choice(SEEDS).unwrap().as_bytes().to_vec();
            for _ in 0..random.usize(..3) {
                let (at, byte) = (random.usize(..line.len()), random.u8(..));
                line.splice(at..at + random.usize(..2), random.bool().then_some(byte));
            }
            bytes.extend(line.iter().chain(b"\n"));
        }
        let is_internal =
            |message: &Value| message["cmd"].as_str().is_some_and(|c| c.starts_with("NODE_") && c.len() > 5);
        let expected: Vec<_> = (bytes.split_inclusive(|&byte| byte == b'\n'))
            .map(|line| serde_json::from_slice(line).map_err(|_| ErrorKind::InvalidData))
            .filter(|message| !message.as_ref().is_ok_and(is_internal))
            .collect();
        assert!(block_on(async { everything(&receiving(bytes)).await }) == expected, "seed {first}");
    }
}

#[test]
fn the_default_limit_is_16_mib() {
    block_on(async {
        let channel = receiving([&*vec![b'1'; (16 << 20) + 1], b"\n7\n"].concat());
        let refusal = channel.recv::<Value>().await.unwrap_err();
        assert_eq!(refusal.to_string(), "skipped a message over the limit of 16777216 bytes");
        assert_eq!(everything(&channel).await, [Ok(json!(7))]);
    });
}

#[test]
fn half_a_surrogate_pair_becomes_a_replacement_character() {
    let lines = br#"["cut \ud83d","\uDE00\ud83d\ude00\ud83d\n","\\ud83d"]
{"cmd":"NODE_X","text":"\ud83d"}
"\ud83d\"#;
    let expected = [Ok(json!(["cut \u{fffd}", "\u{fffd}😀\u{fffd}\n", "\\ud83d"])), Err(ErrorKind::InvalidData)];
    assert_eq!(block_on(async { everything(&receiving([lines, &b"\n"[..]].concat())).await }), expected);
}

#[test]
fn a_message_may_be_nested_127_deep_and_a_deeper_one_costs_only_itself() {
    let nested = |depth| format!("{}{}\n", "[".repeat(depth), "]".repeat(depth));
    let all = block_on(async { everything(&receiving([128, 1_000_000, 127].map(nested).concat().into())).await });
    assert_eq!(all.iter().map(Result::is_ok).collect::<Vec<_>>(), [false, false, true]);
}
