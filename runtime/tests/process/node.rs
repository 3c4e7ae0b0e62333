//! The channel against real Node, on either side.

use std::io::ErrorKind;

use futures::join;
use phaseloop::block_on;
use phaseloop::process::{Channel, Child, Command, parent_channel};
use serde_json::{Value, json};

use crate::support::{has_tool, is_rerun, rerun};

fn fork_node(script: &str) -> (Child, Channel) {
    Command::new("node").args(["-e", script]).kill_on_drop(true).fork().unwrap()
}

/// Runs `script` in Node, where `start(serialization)` forks a second run of the calling test.
fn under_node(script: &str) {
    let child = rerun();
    let start = "const assert = require('assert'), [program, ...args] = process.argv.slice(1);
        const start = serialization => require('child_process')
            .spawn(program, args, { stdio: ['ignore', 'ignore', 'inherit', 'ipc'], serialization })
            .on('exit', code => console.log('exit', code));";
    let mut node = std::process::Command::new("node");
    node.args(["-e", &format!("{start}{script}"), "--"]).arg(child.get_program()).args(child.get_args());
    let output = node.envs(child.get_envs().map(|(name, value)| (name, value.unwrap()))).output().unwrap();
    assert!(output.status.success() && output.stdout == b"exit 0\n", "{output:?}");
}

#[test]
fn a_node_child_answers_and_ends_on_a_disconnect() {
    if !has_tool("node") {
        return;
    }
    let messages = [json!({ "a": [1, 2.5, null] }), json!("é\n\u{2028}😀"), json!(false), json!("é".repeat(500_000))];
    block_on(async {
        let (mut child, channel) = fork_node("process.on('message', echo => process.send({ echo }))");
        for message in messages {
            let (sent, answer) = join!(channel.send(&message), channel.recv::<Value>());
            sent.unwrap();
            assert!(answer.unwrap() == Some(json!({ "echo": message })));
        }
        channel.disconnect().await.unwrap();
        assert_eq!(channel.recv::<Value>().await.unwrap(), None);
        assert!(child.wait().await.unwrap().success());
    });
}

#[test]
fn internal_messages_are_passed_over_and_a_handle_does_not_stall_node() {
    if !has_tool("node") {
        return;
    }
    let script = "process.send({ cmd: 'NODE_PRIVATE' });
        process.send({ cmd: 'NODE_' });
        const server = require('net').createServer().listen(0, '127.0.0.1', () => {
            process.send('with a handle', server);
            process.send('after it', () => { server.close(); process.disconnect() });
        })";
    block_on(async {
        let (mut child, channel) = fork_node(script);
        assert_eq!(channel.recv().await.unwrap(), Some(json!({ "cmd": "NODE_" })));
        assert_eq!(channel.recv::<Value>().await.unwrap_err().kind(), ErrorKind::Unsupported);
        assert_eq!(channel.recv().await.unwrap(), Some(json!("with a handle")));
        assert_eq!(channel.recv().await.unwrap(), Some(json!("after it")));
        assert_eq!(channel.recv::<Value>().await.unwrap(), None);
        assert!(child.wait().await.unwrap().success());
    });
}

#[test]
fn a_rust_child_works_under_a_node_parent() {
    if is_rerun() {
        return block_on(async {
            let (parent, mut answered) = (parent_channel().unwrap().unwrap(), 0);
            while let Some(number) = parent.recv::<u32>().await.unwrap() {
                parent.send(&json!({ "double": number * 2 })).await.unwrap();
                answered += 1;
            }
            assert_eq!(answered, 1);
        });
    }
    if has_tool("node") {
        under_node(
            "const child = start('json');
            child.on('message', answer => { assert.deepStrictEqual(answer, { double: 42 }); child.disconnect() });
            child.send({ cmd: 'NODE_PRIVATE' });
            child.send(21);",
        );
    }
}

#[test]
fn the_advanced_serialization_is_refused_by_name() {
    if is_rerun() {
        let error = block_on(async { parent_channel().unwrap_err() });
        return assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("advanced"));
    }
    if has_tool("node") {
        under_node("start('advanced')");
    }
}

#[test]
fn doubles_come_back_from_node_exactly() {
    if !has_tool("node") {
        return;
    }
    let mut random = fastrand::Rng::with_seed(1);
    let any = std::iter::repeat_with(|| [f64::from_bits(random.u64(..)), random.f64(), random.u64(..) as f64 * 9.0]);
    let doubles: Vec<f64> = any.flatten().filter(|double| double.is_finite()).take(30_000).collect();
    block_on(async {
        let (_child, channel) = fork_node("process.on('message', echo => process.send(echo))");
        channel.send(&doubles).await.unwrap();
        assert!(channel.recv::<Vec<f64>>().await.unwrap().unwrap() == doubles);
    });
}
