//! The programs. Each is a main script, as `node main.js` would run it.

use std::path::Path;
use std::time::Duration;

use phaseloop::time::sleep;
use phaseloop::{Promise, fs, next_tick, set_immediate, set_timeout, spawn, yield_now};

use crate::record::say;

/// `Promise.resolve()`.
fn resolved() -> Promise<()> {
    Promise::resolved(())
}

/// Keeps the thread from the loop, as a long computation would.
fn block_for_ms(ms: u64) {
    std::thread::sleep(Duration::from_millis(ms));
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
