//! `cargo bench`: the timed workloads under criterion, on phaseloop, tokio, smol and monoio.

mod workloads;

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use workloads::{Size, runtimes::Monoio};

fn main() {
    eprintln!("monoio runs on {}", Monoio::driver());
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    // Memory needs a fresh process for each sample, which `compare` gives it.
    for workload in workloads::all().into_iter().filter(|workload| workload.figure != "bytes") {
        let (figure, batch) = (workload.figure, workload.size.batch);
        let mut group = criterion.benchmark_group(format!("{} ({figure})", workload.name));
        group.sampling_mode(SamplingMode::Flat);
        if batch > 1 && figure != "longest" {
            group.throughput(Throughput::Elements(batch));
        }
        for (runtime, run) in workload.runtimes {
            // An iteration is one batch.
            let nanos = |iterations: u64| match figure {
                "longest" => (0..iterations).map(|_| run(workload.size)[figure]).sum(),
                _ => run(Size::new(iterations * batch, batch))[figure] * (iterations * batch) as f64,
            };
            group.bench_function(runtime, |bencher| {
                bencher.iter_custom(|iterations| Duration::from_nanos(nanos(iterations) as u64));
            });
        }
        group.finish();
    }
    criterion.final_summary();
}
