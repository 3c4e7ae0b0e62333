//! Animation frames, their hooks, and their rate.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use phaseloop::frames::{
    FrameRequest, NextFrame, next_frame, on_frame_start, on_layout, on_paint, request_animation_frame,
    request_idle_callback, request_paint, set_frame_rate,
};
use phaseloop::{Profile, Runtime, current_turn, hooks, set_immediate, set_interval, set_timeout, spawn, time};

use crate::support::{ms, virtual_runtime};
use crate::{Dropped, assert_order, assert_order_on_both_clocks, order_in, said, say, say_then, say_where, slot};

const _: fn() = || {
    fn is_send<T: Send + Sync>() {}
    is_send::<NextFrame>();
};

#[test]
fn callbacks_are_a_snapshot_with_one_timestamp() {
    assert_order_on_both_clocks("f1 m same-stamp next-frame", || {
        let ((doomed, take_doomed), (stamp, take_stamp)) = (slot::<FrameRequest>(), slot());
        request_animation_frame(move |first| {
            say_then("f1", "m");
            take_doomed().cancel();
            request_animation_frame(move |next| say(if next.time() > first.time() { "next-frame" } else { "same" }));
            stamp.replace(Some(first.time()));
        });
        doomed.replace(Some(request_animation_frame(|_| say("never"))));
        request_animation_frame(move |frame| say(if frame.time() == take_stamp() { "same-stamp" } else { "new" }));
    });
}

#[test]
fn the_steps_of_a_frame_keep_a_browsers_order() {
    let script = || {
        on_paint(|_| say_then("paint", "m"));
        on_layout(|_| say_then("layout", "m"));
        request_animation_frame(|_| {
            say_then("frame", "m");
            request_idle_callback(|_| say("idle"));
            set_timeout(ms(0), || say("timer"));
        });
        on_frame_start(|_| {
            say_then("scroll", "m");
            request_animation_frame(|_| say_where());
        });
        request_paint();
    };
    assert_eq!(order_in(Profile::Browser, script), "scroll m frame m render/frame layout m paint m timer idle");
    assert_eq!(order_in(Profile::Node, script), "scroll m frame m render/frame layout m paint m idle timer");
}

#[test]
fn no_task_runs_inside_a_frame() {
    assert_order("f1 f2 timer", || {
        request_animation_frame(|_| {
            say("f1");
            set_timeout(ms(0), || say("timer"));
            time::advance(ms(3));
        });
        request_animation_frame(|_| say("f2"));
    });
}

#[test]
fn a_timer_beats_a_frame_that_is_not_yet_due() {
    assert_order("timer frame", || {
        request_animation_frame(|_| say("frame"));
        set_timeout(ms(0), || say("timer"));
    });
}

#[test]
fn many_changes_make_one_paint_and_no_change_makes_none() {
    assert_order("yellow frame blue", || {
        let colour = Rc::new(Cell::new(""));
        let shown = colour.clone();
        on_paint(move |_| say(shown.get()));
        let set = move |new| {
            colour.set(new);
            request_paint();
        };
        let (soon, later) = (set.clone(), set.clone());
        set("red");
        set("green");
        set_timeout(ms(0), move || soon("yellow"));
        set_timeout(ms(100), || _ = request_animation_frame(|_| say("frame")));
        set_timeout(ms(200), move || _ = request_animation_frame(move |_| later("blue")));
    });
}

#[test]
fn a_change_during_layout_is_painted_at_once_and_one_during_paint_in_the_next_frame() {
    assert_order("10 20", || {
        let start = time::now();
        set_frame_rate(100.0);
        on_layout(|_| request_paint());
        let mut first = true;
        on_paint(move |frame| {
            say((frame.time() - start).as_millis());
            if std::mem::take(&mut first) {
                request_paint();
            }
        });
        request_paint();
    });
}

#[test]
fn a_task_resumes_among_the_callbacks_however_many_tasks_there_are() {
    assert_order("before render/microtask after paint 3000", || {
        let woken = Rc::new(Cell::new(0));
        let counted = woken.clone();
        on_paint(move |_| say(format!("paint {}", counted.get())));
        request_paint();
        request_animation_frame(|_| say("before"));
        spawn(next_frame().map(|_| say_where()));
        for woken in std::iter::repeat_n(woken, 3000) {
            spawn(next_frame().map(move |_| woken.set(woken.get() + 1)));
        }
        set_timeout(ms(1), || _ = request_animation_frame(|_| say("after")));
    });
}

#[test]
fn frames_do_not_drift() {
    virtual_runtime().block_on(async {
        let start = time::now();
        for _ in 1..60 * 100 {
            assert_eq!(next_frame().await.skipped(), 0);
            time::advance(ms(7));
        }
        assert_eq!(next_frame().await.time() - start, Duration::from_secs(100));
    });
}

#[test]
fn missed_frames_are_skipped_and_a_pause_misses_none() {
    assert_order("10+0 40+2 50+0 1060+0", || {
        spawn(async {
            let start = time::now();
            let frame = || next_frame().map(|f| say(format!("{}+{}", (f.time() - start).as_millis(), f.skipped())));
            set_frame_rate(100.0);
            frame().await;
            time::advance(ms(35));
            frame().await;
            frame().await;
            time::sleep(ms(1005)).await;
            frame().await;
        });
    });
}

#[test]
fn a_new_rate_applies_to_a_frame_that_is_already_requested() {
    assert_order("510+0", || {
        let start = time::now();
        set_frame_rate(1.0);
        request_animation_frame(move |f| say(format!("{}+{}", (f.time() - start).as_millis(), f.skipped())));
        set_timeout(ms(505), || set_frame_rate(100.0));
    });
}

#[test]
fn a_rate_that_makes_no_sense_is_refused() {
    for rate in [0.0, -1.0, f64::NAN, f64::INFINITY, 1e7] {
        let panic = std::panic::catch_unwind(|| phaseloop::run(|| set_frame_rate(rate))).unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains("frame rate"));
    }
}

#[test]
fn renewing_a_request_in_every_turn_does_not_put_the_frame_off() {
    assert_order("frame", || {
        set_frame_rate(100.0);
        let mut request = request_animation_frame(|_| say("never"));
        let renew = set_interval(ms(5), move || {
            request.cancel();
            request = request_animation_frame(|_| say("frame"));
            if current_turn() > 100 {
                hooks::stop();
            }
        });
        on_paint(move |_| renew.clear());
        on_frame_start(|_| request_paint());
    });
}

#[test]
fn frames_that_overrun_leave_room_for_other_work() {
    assert_order("frame immediate frame immediate", || {
        spawn(async {
            for _ in 0..2 {
                next_frame().await;
                say("frame");
                set_immediate(|| say("immediate"));
                time::advance(ms(100));
            }
        });
    });
}

#[test]
fn with_no_request_the_loop_does_not_wake_for_frames() {
    let runtime = virtual_runtime();
    runtime.run_script(|| {
        on_frame_start(|_| say("frame"));
        request_animation_frame(|_| say("never")).cancel();
        assert_eq!(next_frame().now_or_never(), None);
    });
    assert!(!runtime.is_alive());
    assert_eq!(runtime.next_timeout(), None);
    runtime.run(|| _ = set_timeout(ms(1000), || say(current_turn())));
    assert_eq!(said(), "1");
}

#[test]
fn a_task_that_is_unrefd_does_not_hold_the_loop_with_its_frames() {
    assert_order("frame", || {
        let animation = spawn(async {
            loop {
                next_frame().await;
                say("frame");
            }
        });
        animation.unref();
        set_timeout(ms(20), || ());
    });
}

#[test]
fn on_the_real_clock_a_frame_is_never_early() {
    phaseloop::block_on(async {
        set_frame_rate(500.0);
        let mut last = next_frame().await;
        for _ in 0..10 {
            let frame = next_frame().await;
            assert!(frame.time() <= time::now());
            assert_eq!(frame.time() - last.time(), ms(2 * (1 + frame.skipped())));
            last = frame;
        }
    });
}

#[test]
fn a_frame_that_block_on_broke_off_goes_on_in_the_next_call() {
    let runtime = virtual_runtime();
    runtime.run_script(|| {
        on_paint(|_| say("paint"));
        request_paint();
    });
    runtime.block_on(next_frame());
    assert_eq!(said(), "");
    runtime.run(|| ());
    assert_eq!(said(), "paint");
}

#[test]
fn a_dropped_loop_drops_its_callbacks_and_leaves_their_handles_harmless() {
    let runtime = Runtime::new().unwrap();
    let (request, hook, mut waiting) = runtime.block_on(async {
        let (first, second, mut waiting) = (Dropped("callback"), Dropped("hook"), next_frame());
        assert_eq!((&mut waiting).now_or_never(), None);
        (request_animation_frame(|_| drop(first)), on_paint(move |_| _ = &second), waiting)
    });
    drop(runtime);
    assert_eq!(said(), "callback hook");
    request.cancel();
    hook.remove();
    virtual_runtime().block_on(&mut waiting);
}
