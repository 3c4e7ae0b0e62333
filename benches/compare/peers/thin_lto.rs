//! The `spawn` workload as a user's program has it: in a crate of its own, built with thin LTO.
//!
//! `outside_crate.rs` builds it. It takes `one spawn RUNTIME COUNT BATCH`, and prints the CPU time for one task.

use std::hint::black_box;

use rustix::time::{ClockId, clock_gettime};

fn cpu_nanos() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

macro_rules! spawn_and_join {
    ($spawn:path, $count:ident, $batch:ident) => {
        $spawn(async move {
            let (mut handles, start) = (Vec::new(), cpu_nanos());
            for _ in 0..$count / $batch {
                handles.extend((0..$batch).map(|number| $spawn(async move { black_box(number) })));
                let mut sum = 0;
                for handle in handles.drain(..) {
                    sum += handle.await.unwrap();
                }
                assert_eq!(sum, $batch * ($batch - 1) / 2);
            }
            (cpu_nanos() - start) / $count as f64
        })
    };
}

fn main() {
    let words: Vec<String> = std::env::args().collect();
    let [count, batch] = [4, 5].map(|index| words[index].parse::<u64>().unwrap());
    let cpu = if words[3].starts_with("tokio") {
        let runtime = tokio::runtime::LocalRuntime::new().unwrap();
        runtime.block_on(async { spawn_and_join!(tokio::spawn, count, batch).await.unwrap() })
    } else {
        phaseloop::block_on(async { spawn_and_join!(phaseloop::spawn, count, batch).await.unwrap() })
    };
    println!(r#"{{"cpu":{cpu}}}"#);
}
