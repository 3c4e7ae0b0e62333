//! `JoinSet`.

use std::future::pending;
use std::rc::Rc;

use futures::FutureExt;
use phaseloop::task::JoinSet;
use phaseloop::time::sleep;
use phaseloop::{Phase, block_on, current_phase, run, set_immediate, yield_now};

use crate::support::{Log, ms, virtual_runtime};

async fn after(delay: u64) -> u64 {
    sleep(ms(delay)).await;
    delay
}

#[test]
fn outputs_come_in_the_order_and_phase_in_which_tasks_end() {
    virtual_runtime().block_on(async {
        let mut set: JoinSet<_> = [40, 10, 30, 20].map(after).into_iter().collect();
        assert!(set.join_next().now_or_never().is_none() && set.try_join_next().is_none());
        assert_eq!(set.join_next().await.unwrap().unwrap(), 10);
        assert_eq!((current_phase(), set.len()), (Phase::Timers, 3));
        set.spawn_blocking(|| 0);
        sleep(ms(100)).await;
        assert_eq!(set.join_all().await, [0, 20, 30, 40]);
        assert!(JoinSet::<()>::new().join_next().await.is_none());
    });
}

#[test]
fn a_panic_or_an_abort_costs_one_task() {
    virtual_runtime().block_on(async {
        let mut set = JoinSet::new();
        set.spawn(async { panic!("contained") });
        set.spawn(pending()).abort();
        set.spawn(after(1));
        assert!(set.join_next().await.unwrap().unwrap_err().is_panic());
        assert!(set.join_next().await.unwrap().unwrap_err().is_cancelled());
        assert_eq!(set.join_next().await.unwrap().unwrap(), 1);
    });
}

#[test]
#[should_panic(expected = "passed on")]
fn join_all_passes_a_panic_on() {
    block_on(async { JoinSet::from_iter([async { panic!("passed on") }]).join_all().await });
}

#[test]
fn dropping_the_set_on_any_thread_aborts_its_tasks() {
    for elsewhere in [false, true] {
        let witness = Rc::new(());
        let log = Log::default();
        run(|| {
            let (mut set, held) = (JoinSet::new(), witness.clone());
            set.spawn(pending().map(move |()| drop(held)));
            set_immediate(move || if elsewhere { std::thread::spawn(|| drop(set)).join().unwrap() } else { drop(set) });
            let (log, witness) = (log.clone(), Rc::downgrade(&witness));
            phaseloop::before_exit(move || log.push(witness.strong_count()));
        });
        assert_eq!(log.take(), ["1"]);
    }
}

#[test]
fn shutdown_returns_once_every_future_is_dropped() {
    let witness = Rc::new(());
    block_on(async {
        let mut set: JoinSet<_> = (0..5).map(|_| witness.clone()).map(|held| pending().map(|()| drop(held))).collect();
        set.shutdown().await;
        assert!(set.is_empty() && Rc::strong_count(&witness) == 1);
    });
}

#[test]
fn detached_tasks_go_on_and_are_not_taken_for_later_ones() {
    let log = Log::default();
    virtual_runtime().block_on(async {
        let (mut set, ran) = (JoinSet::new(), log.say("ran"));
        set.spawn(after(1).inspect(move |_| ran()));
        set.detach_all();
        set.spawn(after(2));
        assert_eq!(set.join_all().await, [2]);
    });
    assert_eq!(log.take(), ["ran"]);
}

#[test]
fn joining_many_ended_tasks_gives_way_but_try_join_next_misses_none() {
    block_on(async {
        let mut set: JoinSet<_> = (0..1000).map(std::future::ready).collect();
        yield_now().await;
        let began = phaseloop::current_turn();
        for expected in 0..500 {
            assert_eq!(set.join_next().await.unwrap().unwrap(), expected);
        }
        assert!(phaseloop::current_turn() > began);
        assert!(std::iter::from_fn(|| set.try_join_next()).map(Result::unwrap).eq(500..1000));
    });
}

#[expect(dead_code, reason = "it only has to compile")]
fn a_set_is_send(mut set: JoinSet<u8>) {
    fn send(_: impl Send) {}
    send(set.join_next());
    send(set.join_all());
}
