//! Runs one workload on one runtime.

#[path = "../workloads/mod.rs"]
mod workloads;

use anyhow::Context;
use workloads::Size;

fn main() -> anyhow::Result<()> {
    let mut arguments = pico_args::Arguments::from_env();
    arguments.contains("--bench");
    let _one: String = arguments.free_from_str()?;
    let (name, runtime): (String, String) = (arguments.free_from_str()?, arguments.free_from_str()?);
    let workload = workloads::all().into_iter().find(|workload| workload.name == name).context("no such workload")?;
    let count = arguments.opt_free_from_str()?.unwrap_or(workload.size.count);
    let batch = arguments.opt_free_from_str()?.unwrap_or(workload.size.batch);
    let (_, run) = workload.runtimes.iter().find(|(name, _)| *name == runtime).context("no such runtime")?;
    println!("{:.1?}", run(Size::new(count, batch)));
    Ok(())
}
