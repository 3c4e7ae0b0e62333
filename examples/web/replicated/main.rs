//! A replicated service with a bug that needs a partition and a retry, and the simulation that finds it.
//!
//! ```text
//! cargo run --release --example replicated               # finds the bug, and writes replicated.html
//! cargo run --release --example replicated -- corrected  # passes 10,000 seeds
//! ```

mod service;

use std::fs::File;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use phaseloop::diagnostics::mark;
use phaseloop::http::Client;
use phaseloop::net::TcpListener;
use phaseloop::sim::{Failure, Faults, Sim, World, explore};
use phaseloop::time::sleep;

use service::Version;

const SEEDS: u64 = 10_000;
const DEPOSITS: u64 = 5;
const REPLICAS: [&str; 2] = ["east:80", "west:80"];

fn main() -> io::Result<ExitCode> {
    let version = match std::env::args_os().nth(1) {
        None => Version::Faulty,
        Some(argument) if argument == "corrected" => Version::Corrected,
        Some(_) => return Err(io::Error::other("the only argument is `corrected`")),
    };
    let Err(failure) = explore(0..SEEDS, |sim| with_partitions(sim, version)) else {
        println!("{SEEDS} seeds passed");
        return Ok(ExitCode::SUCCESS);
    };
    failure.write_page(File::create("replicated.html")?)?;
    println!("{failure}\nIts timeline: replicated.html");
    Ok(ExitCode::FAILURE)
}

fn with_replicas(sim: Sim, version: Version) -> Sim {
    let replica = |name: &'static str, other: &'static str| {
        move || async move { service::replica(version, name.into(), TcpListener::bind("0.0.0.0:80")?, other.into()).await }
    };
    sim.host("east", replica("east", REPLICAS[1])).host("west", replica("west", REPLICAS[0]))
}

fn with_partitions(sim: Sim, version: Version) -> Result<io::Result<()>, Failure> {
    with_replicas(sim, version).run(async |world| {
        let faults = Faults::among(["east", "west", "client"]).partitions();
        futures::join!(world.draw_faults(&faults, Duration::from_secs(3)), pay_in(&world));
        check_balances().await
    })
}

async fn pay_in(world: &World) {
    let client = Client::new();
    for number in 0..DEPOSITS {
        sleep(Duration::from_millis(world.random(0..500))).await;
        mark(format_args!("deposit {number}"));
        service::deposit(&client, &REPLICAS, number).await;
    }
}

/// Once the network has healed and the copies have arrived, each replica has every coin once.
async fn check_balances() -> io::Result<()> {
    sleep(Duration::from_secs(2)).await;
    for replica in REPLICAS {
        let balance = service::balance(&Client::new(), replica).await?;
        if balance != DEPOSITS {
            return Err(io::Error::other(format!("{replica} has {balance} coins after {DEPOSITS} deposits")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bug_is_found_and_its_seed_repeats_it() {
        let find = |seeds| explore(seeds, |sim| with_partitions(sim, Version::Faulty)).unwrap_err();
        let failure = find(0..100);
        assert!(failure.to_string().contains("coins after 5 deposits"), "{failure}");
        assert_eq!(find(failure.seed()..failure.seed() + 1).to_string(), failure.to_string());
    }

    #[phaseloop::test(sim, seeds = 50)]
    fn the_bug_does_not_show_without_a_partition(sim: Sim) -> Result<io::Result<()>, Failure> {
        with_replicas(sim, Version::Faulty).run(async |world| {
            pay_in(&world).await;
            check_balances().await
        })
    }

    #[phaseloop::test(sim, seeds = 100)]
    fn the_corrected_version_counts_each_coin_once(sim: Sim) -> Result<io::Result<()>, Failure> {
        with_partitions(sim, Version::Corrected)
    }

    #[phaseloop::test]
    async fn the_same_code_runs_on_real_sockets() -> io::Result<()> {
        let listeners = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
        let addresses = [listeners[0].local_addr()?.to_string(), listeners[1].local_addr()?.to_string()];
        for (listener, other) in listeners.into_iter().zip(addresses.iter().rev()) {
            phaseloop::spawn(service::replica(Version::Corrected, String::new(), listener, other.clone()));
        }
        let client = Client::new();
        service::deposit(&client, &[&addresses[0]], 7).await;
        while service::balance(&client, &addresses[1]).await? == 0 {}
        service::deposit(&client, &[&addresses[1]], 7).await;
        assert_eq!(service::balance(&client, &addresses[1]).await?, 1);
        Ok(())
    }
}
