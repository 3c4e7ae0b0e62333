//! The JSON channel to a child, which is a `cat` that sends each message back. Only the parent's CPU time is counted.

use phaseloop::process::Command;

use super::{Phaseloop, Runtime, Sample, Size, repeat};

#[derive(serde::Serialize, serde::Deserialize)]
struct Record {
    id: u64,
    text: String,
}

pub(super) fn small(runtime: Phaseloop, size: Size) -> Sample {
    round_trips(runtime, size, 1)
}

/// About a megabyte.
pub(super) fn large(runtime: Phaseloop, size: Size) -> Sample {
    round_trips(runtime, size, 20_000)
}

fn round_trips(runtime: Phaseloop, size: Size, length: u64) -> Sample {
    const ECHO: &str = "exec cat <&$NODE_CHANNEL_FD >&$NODE_CHANNEL_FD";
    runtime.run(async move {
        let (mut child, channel) = Command::new("bash").args(["-c", ECHO]).fork().unwrap();
        let records: Vec<_> =
            (0..length).map(|id| Record { id, text: "a message of thirty-two letters.".into() }).collect();
        let round_trip = async || {
            let ((), echoed) = futures::try_join!(channel.send(&records), channel.recv::<Vec<Record>>()).unwrap();
            assert_eq!(echoed.unwrap().last().unwrap().id, length - 1);
        };
        let sample = repeat(size, round_trip).await;
        drop(channel);
        assert!(child.wait().await.unwrap().success());
        sample
    })
}
