//! A mistake panics at the caller's line, and the message names the fix.

use std::sync::{Arc, Mutex};

use futures::poll;
use phaseloop::time::{self, sleep};
use phaseloop::{Promise, Runtime, block_on, run, spawn};

use crate::support::{in_own_process, ms};
use crate::watched::panic_of;

#[test]
fn calls_in_the_wrong_place_panic_at_their_own_line() {
    in_own_process(|| {
        let blamed = Arc::new(Mutex::new(String::new()));
        let (record, print) = (blamed.clone(), std::panic::take_hook());
        std::panic::set_hook(Box::new(move |info| {
            *record.lock().unwrap() = info.location().unwrap().file().to_owned();
            print(info);
        }));
        let mistakes: [(fn(), &str); 11] = [
            (|| drop(spawn(async {})), "inside `phaseloop::run`"),
            (|| drop(phaseloop::spawn_blocking(|| ())), "`spawn_blocking` was used outside"),
            (|| phaseloop::next_tick(|| ()), "`next_tick` was used outside"),
            (|| drop(phaseloop::set_timeout(ms(1), || ())), "`set_timeout` was used outside"),
            (|| _ = phaseloop::set_immediate(|| ()), "`set_immediate` was used outside"),
            (|| phaseloop::fs::read_file("Cargo.toml", drop), "was used outside"),
            (|| drop(Promise::<u8>::resolved(1).then(drop)), "was used outside"),
            (|| drop(phaseloop::Handle::current()), "`Handle::post`"),
            (|| block_on(async { block_on(async {}) }), "`.await` the future"),
            (|| run(|| Runtime::new().unwrap().run(|| ())), "`.await` the future"),
            (|| run(|| time::advance(ms(1))), "`.virtual_time(true)`"),
        ];
        for (mistake, advice) in mistakes {
            let (message, file) = (panic_of(mistake), blamed.lock().unwrap().clone());
            assert!(message.contains(advice) && file == file!(), "{file}: {message}");
        }
    });
}

#[test]
fn a_handle_awaited_under_another_runtime_says_so() {
    let home = Runtime::new().unwrap();
    let (delay, task) = home.block_on(async {
        let mut delay = sleep(ms(60_000));
        assert!(poll!(&mut delay).is_pending());
        (delay, spawn(async {}))
    });
    for message in [panic_of(|| block_on(delay)), panic_of(|| drop(block_on(task)))] {
        assert!(message.contains("under another runtime"), "{message}");
    }
}

#[test]
fn a_pool_of_no_threads_is_refused() {
    let error = Runtime::builder().file_threads(0).build().unwrap_err();
    assert!(error.to_string().contains("`file_threads`"), "{error}");
}
