//! Rejections and the combinators. The microtask counts are those of Node.

use std::cell::Cell;
use std::rc::Rc;

use phaseloop::{Promise, Runtime, block_on, next_tick, queue_microtask, run, set_immediate};

use crate::support::Log;
use crate::watched::{Drops, panic_of};

type Unit = Promise<(), ()>;

/// The generation of microtasks in which a reaction runs that is attached at once to `make()`.
fn generation<T: Clone + 'static, E: Clone + 'static>(make: impl FnOnce() -> Promise<T, E>) -> u32 {
    fn count(clock: Rc<Cell<u32>>) {
        queue_microtask(move || {
            if clock.replace(clock.get() + 1) < 10 {
                count(clock);
            }
        });
    }
    let (clock, seen) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(0)));
    let result = seen.clone();
    run(move || {
        count(clock.clone());
        let (promise, note) = (make(), move || seen.set(clock.get()));
        let _ = promise.finally(note).then(|_| ()).catch(|_| ());
    });
    result.get()
}

#[test]
fn rejections_take_as_many_microtasks_as_in_javascript() {
    let no = || Unit::rejected(());
    assert_eq!(generation(no), 1);
    assert_eq!(generation(|| Unit::from_async(async { Err(()) })), 1);
    assert_eq!(generation(|| no().then(|()| ())), 2);
    assert_eq!(generation(|| no().catch(|()| ())), 2);
    assert_eq!(generation(|| Unit::from_async(async move { no().await })), 2);
    assert_eq!(generation(|| no().or_else(move |()| no())), 4);
    assert_eq!(generation(|| Unit::resolved(()).and_then(move |()| no())), 4);
    assert_eq!(generation(|| no().finally(|| ())), 4);
    assert_eq!(generation(|| Unit::resolved(()).finally(|| ())), 4);
}

#[test]
fn combinators_take_as_many_microtasks_as_in_javascript() {
    let both = || [Unit::rejected(()), Unit::resolved(())];
    assert_eq!(generation(|| Promise::<Vec<()>, ()>::all([])), 1);
    assert_eq!(generation(|| Promise::<(), Vec<()>>::any([])), 1);
    assert_eq!(generation(|| Promise::<Vec<()>, ()>::all(both())), 2);
    assert_eq!(generation(|| Promise::<(), Vec<()>>::any(both())), 2);
    assert_eq!(generation(|| Promise::<Vec<_>>::all_settled(both())), 2);
    assert_eq!(generation(|| Promise::race(both())), 2);
    assert_eq!(generation(|| Unit::race([])), 0, "it never settles");
}

#[test]
fn combinators_keep_the_order_of_their_inputs() {
    /// Promises that settle with `outcomes`, the last one first.
    fn backwards(outcomes: [Result<u8, u8>; 3]) -> [Promise<u8, u8>; 3] {
        let (promises, resolvers): (Vec<_>, Vec<_>) = outcomes.iter().map(|_| Promise::pending()).unzip();
        for (resolver, outcome) in resolvers.into_iter().zip(outcomes).rev() {
            set_immediate(move || resolver.settle(outcome));
        }
        promises.try_into().unwrap()
    }
    block_on(async {
        assert_eq!(Promise::all(backwards([Ok(1), Ok(2), Ok(3)])).await, Ok(vec![1, 2, 3]));
        assert_eq!(Promise::<Vec<_>, _>::all(backwards([Err(1), Err(2), Ok(3)])).await, Err(2));
        assert_eq!(Promise::any(backwards([Err(1), Err(2), Err(3)])).await, Err(vec![1, 2, 3]));
        assert_eq!(Promise::<_, Vec<_>>::any(backwards([Ok(1), Ok(2), Err(3)])).await, Ok(2));
        assert_eq!(Promise::race(backwards([Ok(1), Err(2), Err(3)])).await, Err(3));
        let mixed = [Ok(1), Err(2), Ok(3)];
        assert_eq!(Promise::<Vec<_>>::all_settled(backwards(mixed)).await, Ok(mixed.to_vec()));
    });
}

fn reporting_to(log: &Log) -> Runtime {
    let log = log.clone();
    let report = move |rejection: phaseloop::UnhandledRejection| log.push(rejection.reason::<&str>().unwrap());
    Runtime::builder().on_unhandled_rejection(report).build().unwrap()
}

#[test]
fn rejections_are_reported_in_order_at_the_end_of_their_checkpoint() {
    let log = Log::default();
    reporting_to(&log).run(|| {
        set_immediate(log.say("immediate"));
        Promise::<(), _>::rejected("end of a chain").then(|()| ());
        Promise::<(), _>::rejected("first");
        let late_tick = log.say("tick");
        queue_microtask(|| next_tick(late_tick));
    });
    assert_eq!(log.take(), ["tick", "first", "end of a chain", "immediate"]);
}

#[test]
fn a_handler_is_in_time_until_the_checkpoint_ends() {
    let log = Log::default();
    reporting_to(&log).run(|| {
        let (in_time, late) = (Promise::rejected("in time"), Promise::rejected("late"));
        queue_microtask(|| next_tick(move || drop(in_time.catch(|_| ()))));
        set_immediate(move || drop(late.catch(|_| ())));
    });
    assert_eq!(log.take(), ["late"]);
}

#[test]
fn with_no_hook_a_rejection_ends_the_run_and_names_its_line() {
    let (log, line) = (Log::default(), line!() + 4);
    let message = panic_of(|| {
        run(|| {
            set_immediate(log.say("immediate"));
            Promise::<(), _>::rejected("no route");
        });
    });
    assert!(message.contains(&format!("{}:{line}:", file!())) && message.ends_with("no route"), "{message}");
    assert!(log.take().is_empty());
}

#[test]
fn long_chains_run_and_drop_without_recursion() {
    let chain = |first: Promise<u32>| (0..200_000).fold(first, |promise, _| promise.then(|n| n + 1));
    let drops = Drops::default();
    block_on(async {
        assert_eq!(chain(Promise::resolved(0)).await, Ok(200_000));
        let witness = drops.witness();
        chain(Promise::pending().0).then(|_| drop(witness));
        assert_eq!(drops.count(), 1);
    });
}
