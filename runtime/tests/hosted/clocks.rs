//! Under virtual time, the two clocks move together.

use std::time::Duration;

use phaseloop::time;

use crate::support::ms;

const SECOND: Duration = Duration::from_secs(1);

/// Reads both clocks, and asserts that they have moved alike.
struct Stopwatch(time::Instant, tokio::time::Instant);

impl Stopwatch {
    fn start() -> Self {
        Self(time::now(), tokio::time::Instant::now())
    }

    #[track_caller]
    fn elapsed(&self) -> Duration {
        assert_eq!(time::elapsed(self.0), self.1.elapsed());
        self.1.elapsed()
    }
}

#[phaseloop::test(tokio, virtual_time)]
async fn the_shorter_of_a_timeout_and_a_sleep_wins_whichever_runtime_has_it() {
    let watch = Stopwatch::start();
    assert!(tokio::time::timeout(30 * SECOND, time::sleep(600 * SECOND)).await.is_err());
    assert_eq!(watch.elapsed(), 30 * SECOND);
    assert!(time::timeout(30 * SECOND, tokio::time::sleep(600 * SECOND)).await.is_err());
    assert_eq!(watch.elapsed(), 60 * SECOND);
    assert!(time::timeout(600 * SECOND, tokio::spawn(tokio::time::sleep(30 * SECOND))).await.is_ok());
    assert_eq!(watch.elapsed(), 90 * SECOND);
}

#[phaseloop::test(tokio, virtual_time)]
async fn sleeps_of_any_length_stay_exact_beside_a_ticking_hosted_task() {
    let ticks = tokio::spawn(async {
        let watch = Stopwatch::start();
        for tick in 1..=1000 {
            tokio::time::sleep(ms(7)).await;
            assert_eq!(watch.elapsed(), ms(7) * tick);
        }
    });
    let (watch, mut random, mut slept) = (Stopwatch::start(), fastrand::Rng::with_seed(1), Duration::ZERO);
    while slept < 8 * SECOND {
        let bits = random.u32(1..26);
        let length = Duration::from_nanos(random.u64(1..1 << bits));
        time::sleep(length).await;
        slept += length;
        assert_eq!(watch.elapsed(), slept);
    }
    ticks.await.unwrap();
}

#[phaseloop::test(tokio, virtual_time)]
async fn neither_clock_moves_while_either_runtime_has_a_blocking_job() {
    let (watch, block) = (Stopwatch::start(), || std::thread::sleep(ms(20)));
    assert!(tokio::time::timeout(SECOND, phaseloop::spawn_blocking(block)).await.is_ok());
    assert!(time::timeout(SECOND, tokio::task::spawn_blocking(block)).await.is_ok());
    assert_eq!(watch.elapsed(), Duration::ZERO);
}

#[phaseloop::test(tokio, virtual_time)]
async fn advancing_either_clock_moves_both() {
    let watch = Stopwatch::start();
    time::advance(SECOND);
    assert_eq!(watch.elapsed(), SECOND);
    tokio::time::advance(SECOND).await;
    assert_eq!(watch.elapsed(), 2 * SECOND);
}

#[phaseloop::test(tokio)]
async fn both_clocks_pause_and_resume() {
    for _ in 0..3 {
        tokio::time::sleep(ms(1)).await;
        time::pause();
        let watch = Stopwatch::start();
        assert!(time::timeout(3600 * SECOND, tokio::time::sleep(7200 * SECOND)).await.is_err());
        assert_eq!(watch.elapsed(), 3600 * SECOND);
        time::resume();
        let real = std::time::Instant::now();
        time::sleep(ms(3)).await;
        tokio::time::sleep(ms(3)).await;
        assert!(real.elapsed() >= ms(6));
    }
}

#[phaseloop::test(tokio)]
async fn tokios_own_pause_and_resume_take_the_loops_clock_along() {
    for resume in [tokio::time::resume, time::resume] {
        let before_the_pause = phaseloop::spawn(time::sleep(1800 * SECOND));
        tokio::time::pause();
        let start = tokio::time::Instant::now();
        tokio::time::advance(3600 * SECOND).await;
        before_the_pause.await.unwrap();
        assert_eq!(start.elapsed(), 3600 * SECOND);
        assert!(time::timeout(30 * SECOND, tokio::time::sleep(600 * SECOND)).await.is_err());
        assert!(tokio::time::timeout(600 * SECOND, time::sleep(30 * SECOND)).await.is_ok());
        resume();
        let real = std::time::Instant::now();
        time::sleep(ms(3)).await;
        tokio::time::sleep(ms(3)).await;
        assert!(real.elapsed() >= ms(5));
    }
}
