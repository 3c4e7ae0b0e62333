//! The programs. Each is a main script, as `node main.js` would run it.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use phaseloop::events::Emitter;
use phaseloop::time::sleep;
use phaseloop::{Promise, frames, fs, next_tick, set_immediate, set_timeout, spawn, yield_now};

use crate::record::say;

/// The name by which a timeline knows this file.
pub(crate) const FILE: &str = file!();

/// `Promise.resolve()`.
fn resolved() -> Promise<()> {
    Promise::resolved(())
}

/// Keeps the thread from the loop, as a long computation would.
fn block_for_ms(ms: u64) {
    std::thread::sleep(Duration::from_millis(ms));
}

/// A page that says its colour whenever it is painted. Returns the way to change that colour.
fn page() -> impl Fn(&'static str) + Clone {
    let colour = Rc::new(Cell::new("white"));
    let shown = colour.clone();
    frames::on_paint(move |_| say(format!("paint {}", shown.get())));
    move |new| {
        colour.set(new);
        frames::request_paint();
    }
}

pub(crate) fn read_file(file: &Path) {
    fs::read_file(file, |content| {
        content.expect("the file exists");
        say("readFile");
        set_timeout(Duration::ZERO, || say("setTimeout"));
        set_immediate(|| say("setImmediate"));
        resolved().then(|()| say("promise"));
        next_tick(|| say("nextTick"));
    });
    say("script");
}

pub(crate) fn read_file_async(file: &Path) {
    let file = file.to_owned();
    spawn(async {
        say("task");
        fs::read(file).await.expect("the file exists");
        say("read");
        spawn(async {
            sleep(Duration::from_millis(1)).await;
            say("sleep");
        });
        spawn(async {
            yield_now().await;
            say("yield_now");
        });
    });
    say("script");
}

pub(crate) fn timers(_: &Path) {
    set_timeout(Duration::ZERO, || {
        say("timer1");
        resolved().then(|()| say("promise1"));
    });
    set_timeout(Duration::ZERO, || {
        say("timer2");
        resolved().then(|()| say("promise2"));
    });
    block_for_ms(2);
}

pub(crate) fn ticks(_: &Path) {
    set_timeout(Duration::ZERO, || {
        say("setTimeout1");
        resolved().then(|()| say("promise1"));
    });
    set_timeout(Duration::ZERO, || {
        say("setTimeout2");
        resolved().then(|()| say("promise2"));
    });
    set_immediate(|| {
        say("setImmediate1");
        resolved().then(|()| say("promise3"));
    });
    next_tick(|| {
        say("nextTick1");
        resolved().then(|()| say("promise4"));
        next_tick(|| {
            say("nextTick2");
            resolved().then(|()| say("promise5"));
            next_tick(|| {
                say("nextTick3");
                next_tick(|| say("nextTick4"));
            });
        });
    });
    block_for_ms(2);
}

pub(crate) fn race(_: &Path) {
    set_timeout(Duration::ZERO, || say("setTimeout"));
    set_immediate(|| say("setImmediate"));
}

pub(crate) fn read_stream(file: &Path) {
    let file = file.to_owned();
    set_timeout(Duration::from_millis(10), || {
        say("1");
        let stream = fs::ReadStream::open(file).events();
        let same_stream = stream.clone();
        stream.on_close(|| say("end_a"));
        stream.on_data(move |_| {
            same_stream.destroy();
            set_immediate(|| say("setImmediate_a"));
            set_timeout(Duration::ZERO, || say("setTimeout_a"));
            say("a");
        });
        say("2");
        set_immediate(|| {
            say("setImmediate1");
            next_tick(|| say("nextTick1"));
        });
        set_immediate(|| {
            say("setImmediate2");
            next_tick(|| say("nextTick2"));
        });
        say("3");
        set_timeout(Duration::ZERO, || {
            say("setTimeout1");
            next_tick(|| {
                say("nextTick3");
                next_tick(|| say("nextTick4"));
            });
        });
        set_timeout(Duration::ZERO, || say("setTimeout2"));
        say("4");
    });
}

pub(crate) fn overdue(_: &Path) {
    set_timeout(Duration::from_millis(1), || say("due at 1 ms"));
    set_timeout(Duration::from_millis(2), || say("due at 2 ms"));
    block_for_ms(5);
    set_timeout(Duration::from_millis(1), || say("due at 6 ms"));
    block_for_ms(3);
}

pub(crate) fn click(_: &Path) {
    let button = Emitter::new();
    for n in [1, 2] {
        button.on(move |()| {
            resolved().then(move |()| say(format!("microtask{n}")));
            say(format!("listener{n}"));
        });
    }
    button.dispatch(());
}

pub(crate) fn click_from_code(_: &Path) {
    let button = Emitter::new();
    for n in [1, 2] {
        button.on(move |()| {
            resolved().then(move |()| say(format!("microtask{n}")));
            say(format!("listener{n}"));
        });
    }
    button.emit(());
}

pub(crate) fn paint(_: &Path) {
    let set_colour = page();
    for colour in ["red", "yellow", "blue"] {
        set_colour(colour);
        say(format!("set {colour}"));
    }
}

pub(crate) fn paint_promise(_: &Path) {
    let set_colour = page();
    set_colour("red");
    say("1");
    resolved().then(move |()| {
        say("2");
        set_colour("yellow");
    });
    say("3");
}

pub(crate) fn paint_timer(_: &Path) {
    let set_colour = page();
    set_colour("red");
    say("set red");
    set_timeout(Duration::ZERO, move || {
        set_colour("yellow");
        say("set yellow");
    });
}
