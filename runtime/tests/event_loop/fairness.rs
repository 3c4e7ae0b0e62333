//! Tasks cannot starve I/O or timers. What looks like JavaScript can, as in Node.

use std::cell::Cell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use futures::channel::mpsc;
use futures::stream::FuturesUnordered;
use futures::{SinkExt, StreamExt, future};
use phaseloop::time::{self, Duration, sleep, timeout};
use phaseloop::{
    Promise, Runtime, block_on, current_turn, fs, next_tick, run, set_immediate, spawn, spawn_blocking, yield_now,
};

use crate::support::{Log, ms, virtual_runtime};
use crate::watched::flag;

/// Ends only if the timers, poll and check phases all get their turn.
async fn every_phase_runs() {
    sleep(ms(1)).await;
    spawn_blocking(|| ()).await.unwrap();
    fs::read("Cargo.toml").await.unwrap();
    yield_now().await;
}

fn spin() -> impl Future<Output = ()> {
    poll_fn(|cx| {
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

async fn endless_ready_sleeps() {
    loop {
        sleep(Duration::ZERO).await;
    }
}

#[test]
fn an_endless_self_wake_starves_nothing() {
    block_on(async {
        spawn(spin());
        every_phase_runs().await;
    });
}

#[test]
fn the_root_future_cannot_starve_tasks() {
    block_on(async { drop(future::select(Box::pin(spin()), spawn(every_phase_runs())).await) });
}

#[test]
fn endless_ping_pong_starves_nothing() {
    block_on(async {
        let ((mut ping, pings), (pong, pongs)) = (mpsc::unbounded::<()>(), mpsc::unbounded());
        ping.send(()).await.unwrap();
        spawn(pings.map(Ok).forward(pong));
        spawn(pongs.map(Ok).forward(ping));
        every_phase_runs().await;
    });
}

#[test]
fn an_endless_chain_of_spawns_starves_nothing() {
    fn link() {
        spawn(async { link() });
    }
    block_on(async {
        link();
        every_phase_runs().await;
    });
}

#[test]
fn endless_spawning_and_joining_starves_nothing() {
    block_on(async {
        spawn(async { while spawn(async {}).await.is_ok() {} });
        every_phase_runs().await;
    });
}

#[test]
fn operations_that_are_always_ready_starve_nothing() {
    block_on(async {
        spawn(endless_ready_sleeps());
        every_phase_runs().await;
    });
}

#[test]
fn a_timeout_sees_its_deadline_when_the_budget_is_spent() {
    block_on(async {
        assert!(timeout(ms(2), endless_ready_sleeps()).await.is_err());
        assert!(timeout(ms(2), spin()).await.is_err());
    });
}

#[test]
fn combinators_lose_no_wake_when_the_budget_is_spent() {
    virtual_runtime().block_on(async {
        let delays = |count| (0..count).map(|_| sleep(Duration::ZERO));
        assert_eq!(future::join_all(delays(5000)).await.len(), 5000);
        assert_eq!(delays(5000).collect::<FuturesUnordered<_>>().count().await, 5000);
        let busy = (0..20).map(|_| futures::stream::iter(delays(500)).then(|delay| delay).count());
        assert_eq!(future::join_all(busy).await, [500; 20]);
    });
}

#[test]
fn a_nested_executor_does_not_livelock_on_the_budget() {
    virtual_runtime().block_on(async {
        let delays = futures::stream::iter(0..1000).then(|_| sleep(Duration::ZERO));
        assert_eq!(futures::executor::block_on(delays.count()), 1000);
    });
}

#[test]
fn one_self_wake_stays_in_its_turn_and_a_second_waits_for_the_next() {
    let mut turns = Vec::new();
    block_on(poll_fn(|cx| {
        turns.push(current_turn());
        cx.waker().wake_by_ref();
        if turns.len() < 5 { Poll::Pending } else { Poll::Ready(()) }
    }));
    assert_eq!(turns, [0, 0, 1, 1, 2]);
}

#[test]
fn tasks_beyond_the_fuel_run_in_order_after_the_next_poll() {
    let log = Log::default();
    run(|| {
        for number in 0..3000 {
            let log = log.clone();
            spawn(async move { log.push(format!("{number} in turn {}", current_turn())) });
        }
    });
    let expected = (0..3000).map(|number| format!("{number} in turn {}", u8::from(number >= 1024)));
    assert_eq!(log.take(), expected.collect::<Vec<_>>());
}

#[test]
fn ticks_and_promises_drain_without_limit() {
    fn tick_chain(left: u32, steps: Rc<Cell<u32>>) {
        steps.set(steps.get() + 1);
        if left > 1 {
            next_tick(move || tick_chain(left - 1, steps));
        }
    }
    let (steps, log) = (Rc::new(Cell::new(0)), Log::default());
    run(|| {
        let (seen, log, awaits) = (steps.clone(), log.clone(), steps.clone());
        set_immediate(move || log.push(seen.get()));
        tick_chain(10_000, steps.clone());
        spawn(async move {
            for _ in 0..10_000 {
                Promise::<()>::resolved(()).await.unwrap();
                awaits.set(awaits.get() + 1);
            }
        });
    });
    assert_eq!(log.take(), ["20000"]);
}

/// Fails unless a check phase comes while `step` is awaited again and again.
async fn assert_gives_way(step: impl AsyncFn()) {
    let (ran, set) = flag();
    set_immediate(set);
    for _ in 0..2000 {
        step().await;
        if ran.get() {
            return;
        }
    }
    panic!("the loop never turned");
}

#[test]
fn retrying_a_timeout_that_has_passed_starves_nothing() {
    for runtime in [virtual_runtime(), Runtime::new().unwrap()] {
        runtime.block_on(async {
            let past = time::now();
            timeout(ms(1), future::pending::<()>()).await.unwrap_err();
            assert_gives_way(async || _ = time::timeout_at(past, future::pending::<()>()).await).await;
            assert_gives_way(async || _ = timeout(Duration::ZERO, future::pending::<()>()).await).await;
        });
    }
}

#[test]
fn resetting_a_sleep_into_the_past_starves_nothing() {
    virtual_runtime().block_on(async {
        sleep(ms(1)).await;
        let rewind = async || {
            let mut delay = std::pin::pin!(sleep(ms(1)));
            assert!(futures::poll!(delay.as_mut()).is_pending());
            delay.as_mut().reset(time::now());
            delay.await;
        };
        assert_gives_way(rewind).await;
    });
}

#[test]
fn a_select_over_hundreds_of_ready_operations_starves_nothing() {
    block_on(assert_gives_way(async || _ = future::select_all((0..300).map(|_| sleep(Duration::ZERO))).await));
}

#[test]
fn a_series_of_short_block_on_calls_starves_no_phase() {
    let calls: [fn(&Runtime); 3] = [
        |runtime| _ = runtime.block_on(fs::read("Cargo.toml")),
        |runtime| runtime.block_on(yield_now()),
        |runtime| runtime.block_on(async { futures::join!(sleep(ms(1)), async { time::advance(ms(1)) }).0 }),
    ];
    for call in calls {
        let (runtime, (closed, set)) = (virtual_runtime(), flag());
        call(&runtime);
        runtime.block_on(async { phaseloop::net::TcpListener::bind("127.0.0.1:0").unwrap().close_then(set) });
        (0..20).for_each(|_| call(&runtime));
        assert!(closed.get());
    }
}
