//! Servers on plain TCP.

use super::{Row, Section};
use crate::job::Service;
use crate::load::ClosedLoop;
use crate::target::Target::{AtMost, WithinPercentOf};

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (bytes, size) in [(64, "64 B"), (16 * 1024, "16 KiB")] {
        for (connections, words) in [(1, "1 connection"), (64, "64 connections"), (1000, "1,000 connections")] {
            let name = format!("echo-{}-x{connections}", size.replace(' ', "").to_lowercase());
            let job = Service::new("echo").under(ClosedLoop::echo(bytes).connections(connections));
            let row = Row::new(Section::Echo, &name, &format!("TCP echo, {size}, {words}"), "cpu");
            let row = row.needs_connections(connections);
            rows.push(match (bytes, connections) {
                (64, 64) => row
                    .on(&["phaseloop", "tokio", "smol", "monoio", "libuv", "node", "floor"], job)
                    .aim(&[WithinPercentOf(5.0, "floor"), AtMost(2.1, "syscalls")])
                    .traced(),
                _ => row.on(&["phaseloop", "tokio", "libuv", "node", "floor"], job).slow(),
            });
        }
    }
    rows
}
