//! The browser profile. Where a test mirrors a page, it expects the order that Chromium gives.

use std::time::{Duration, Instant};

use phaseloop::Profile::{Browser, Node};
use phaseloop::events::Emitter;
use phaseloop::{Promise, Runtime, queue_microtask, set_interval, set_timeout, time};

use crate::support::ms;
use crate::{order_in, runtime, said, say, say_then, slot};

fn say_gap(since: Instant) {
    say((time::now() - since).as_millis());
}

#[test]
fn microtasks_follow_the_script_and_each_timer() {
    for virtual_time in [true, false] {
        runtime(Browser, virtual_time).run(|| {
            set_timeout(ms(0), || say_then("t1", "m1"));
            set_timeout(ms(0), || say_then("t2", "m2"));
            say_then("sync", "m0");
        });
        assert_eq!(said(), "sync m0 t1 m1 t2 m2");
    }
}

#[test]
fn a_delay_of_zero_stays_zero() {
    let script = || {
        set_timeout(ms(1), || say("one"));
        set_timeout(ms(0), || say("zero"));
        set_timeout(Duration::from_micros(900), || say("fraction"));
    };
    assert_eq!(order_in(Browser, script), "zero fraction one");
    assert_eq!(order_in(Node, script), "one zero fraction");
}

#[test]
fn overdue_timers_run_by_deadline() {
    let script = || {
        set_timeout(ms(1), || say("a1"));
        set_timeout(ms(2), || say("b"));
        time::advance(ms(5));
        set_timeout(ms(1), || say("a2"));
        time::advance(ms(3));
    };
    assert_eq!(order_in(Browser, script), "a1 b a2");
    assert_eq!(order_in(Node, script), "a1 a2 b");
}

#[test]
fn any_timers_run_by_deadline_and_then_in_the_order_they_were_set() {
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut expected = Vec::new();
        let order = order_in(Browser, || {
            for n in 0..60 {
                let delay = ms([random.u64(0..4), random.u64(0..100), random.u64(0..10_000)][random.usize(0..3)]);
                let timer = set_timeout(delay, move || say(n));
                if random.u8(0..6) == 0 {
                    timer.clear()
                } else {
                    expected.push((time::now() + delay, n))
                }
                time::advance(ms(random.u64(0..2)));
            }
        });
        expected.sort();
        assert_eq!(order, expected.iter().map(|(_, n)| n.to_string()).collect::<Vec<_>>().join(" "), "seed {seed}");
    }
}

fn nest(levels: u32) {
    let start = time::now();
    set_timeout(ms(0), move || {
        say_gap(start);
        if levels > 1 {
            nest(levels - 1);
        }
    });
}

#[test]
fn six_nested_timers_are_free_and_later_ones_wait_four_milliseconds() {
    assert_eq!(order_in(Browser, || nest(8)), "0 0 0 0 0 0 4 4");
    assert!(order_in(Browser, || nest(300)).split(' ').skip(6).all(|gap| gap == "4"));

    runtime(Browser, false).run(|| nest(8));
    assert!(said().split(' ').skip(6).all(|gap| gap.parse::<u32>().unwrap() >= 4));
}

#[test]
fn each_run_of_an_interval_is_a_level_of_nesting() {
    let order = order_in(Browser, || {
        let (timer, take_timer) = slot();
        let (mut last, mut runs) = (time::now(), 0);
        timer.replace(Some(set_interval(ms(0), move || {
            say_gap(std::mem::replace(&mut last, time::now()));
            runs += 1;
            if runs == 8 {
                phaseloop::Timer::clear(&take_timer());
            }
        })));
    });
    assert_eq!(order, "0 0 0 0 0 0 4 4");
}

#[test]
fn another_kind_of_task_ends_the_nesting() {
    fn chain(levels: u32, click: Emitter<()>) {
        set_timeout(ms(0), move || if levels > 0 { chain(levels - 1, click) } else { click.dispatch(()) });
    }
    let order = order_in(Browser, || {
        let click = Emitter::new();
        click.on(|()| nest(2));
        chain(10, click);
    });
    assert_eq!(order, "0 0");
}

#[test]
fn input_goes_before_timers_that_are_due() {
    let script = || {
        let input = Emitter::new();
        input.on(|word: &&str| say(word));
        let from_timer = input.clone();
        set_timeout(ms(1), move || {
            say("t1");
            from_timer.dispatch("second");
        });
        set_timeout(ms(1), || say("t2"));
        time::advance(ms(2));
        input.dispatch("first");
    };
    assert_eq!(order_in(Browser, script), "first t1 second t2");
    assert_eq!(order_in(Node, script), "t1 t2 first second");
}

#[test]
fn microtasks_still_follow_a_timer_that_panics() {
    let builder = Runtime::builder().profile(Browser).virtual_time(true).on_callback_panic(|_| say("error"));
    builder.on_unhandled_rejection(|_| say("unhandled")).build().unwrap().run(|| {
        set_timeout(ms(0), || {
            say("t1");
            Promise::<(), _>::rejected("no handler");
            queue_microtask(|| say("m"));
            panic!("on purpose");
        });
        set_timeout(ms(0), || say("t2"));
    });
    assert_eq!(said(), "t1 error m t2 unhandled");
}

#[test]
fn a_rejection_that_the_same_click_or_a_task_already_due_handles_is_not_reported() {
    let on_rejection = |rejection: phaseloop::UnhandledRejection| say(rejection.reason::<&str>().unwrap());
    Runtime::builder().profile(Browser).virtual_time(true).on_unhandled_rejection(on_rejection).build().unwrap().run(
        || {
            let click = Emitter::new();
            let [(by_listener, first), (by_timer, second)] = [(); 2].map(|()| Promise::<(), &str>::pending());
            click.once(|()| first.reject("listener"));
            click.once(move |()| _ = by_listener.catch(|_| say("caught1")));
            click.dispatch(());
            set_timeout(ms(0), || {
                second.reject("timer");
                Promise::<(), _>::rejected("unhandled");
            });
            set_timeout(ms(0), move || _ = by_timer.catch(|_| say("caught2")));
        },
    );
    assert_eq!(said(), "caught1 caught2 unhandled");
}

#[test]
#[should_panic = "unhandled rejection"]
fn a_rejection_in_the_last_poll_of_block_on_is_still_reported() {
    runtime(Browser, true).block_on(async { drop(Promise::<(), _>::rejected("lost")) });
}
