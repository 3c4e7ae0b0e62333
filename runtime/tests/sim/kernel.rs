//! Random calls on the two ends of a connection give what Linux gives.
#![cfg(target_os = "linux")]

use std::io;
use std::net::Shutdown;

use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::sim::Sim;

/// Loopback has delivered what a call sent by the time that the call returns, so no step needs to wait.
async fn transcript(seed: u64) -> io::Result<Vec<String>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let mut ends = [Some(TcpStream::connect(listener.local_addr()?).await?), Some(listener.accept().await?.0)];
    ends.iter().flatten().try_for_each(|end| end.set_nodelay(true))?;
    let mut lines = Vec::new();
    for _ in 0..16 {
        let (side, step) = (random.usize(..2), random.u32(..16));
        let Some(end) = &ends[side] else { continue };
        let (name, result) = match step {
            0..4 => ("write", end.try_write(b"abc")),
            4..7 => ("read some", end.try_read(&mut [0; 2])),
            7..10 => ("read all", end.try_read(&mut [0; 64])),
            10 => ("shut down writes", end.shutdown(Shutdown::Write).map(|()| 0)),
            11 => ("shut down both", end.shutdown(Shutdown::Both).map(|()| 0)),
            12 => ("peer", end.peer_addr().map(|_| 0)),
            13 => ("take the error", end.take_error()?.map_or(Ok(0), Err)),
            14 => ("zero linger", end.set_zero_linger().map(|()| 0)),
            _ => ("close", Ok((ends[side] = None, 0).1)),
        };
        lines.push(format!("{side}: {name}: {:?}", result.map_err(|error| error.kind())));
    }
    Ok(lines)
}

#[test]
fn results_and_errors_are_those_of_the_real_kernel() {
    let real = phaseloop::Runtime::new().unwrap();
    for seed in 0..2000 {
        let simulated = Sim::new(seed).run(async |_| transcript(seed).await).unwrap().unwrap();
        // A loaded kernel can put a delivery off. That cannot make it agree with a wrong model.
        let mut attempts = std::iter::repeat_with(|| real.block_on(transcript(seed)).unwrap()).take(5);
        if !attempts.any(|real| real == simulated) {
            assert_eq!(simulated, real.block_on(transcript(seed)).unwrap(), "seed {seed}");
        }
    }
}
