//! What tasks and timers add to the resident memory of a fresh process, the allocator's overhead included.

use std::cell::Cell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::measure::{resident_bytes, sample};
use super::timers::{Sleeps, long_delay};
use super::{Runtime, Sample, Size};

const BURSTS: usize = 3;

/// `bytes` is the cost of one item in the first burst, `kept` is what stays of it a second after the
/// last, and `regrowth` is the last burst's peak over the first's: 1 if all memory is reused.
async fn bursts<R: Runtime>(count: u64, mut burst: impl AsyncFnMut(&mut dyn FnMut())) -> Sample {
    let resident = || resident_bytes(std::process::id());
    let before = resident();
    let per_item = || (resident() - before) / count as f64;
    let mut peaks = Vec::new();
    for _ in 0..BURSTS {
        burst(&mut || peaks.push(per_item())).await;
        R::sleep(Duration::from_millis(10)).await;
    }
    // An allocator or a runtime may wait a moment before it gives memory back.
    R::sleep(Duration::from_secs(1)).await;
    sample([("bytes", peaks[0]), ("kept", per_item()), ("regrowth", peaks[BURSTS - 1] / peaks[0])])
}

struct ParkedTasks {
    wakers: Vec<Cell<Waker>>,
    parked: Cell<u64>,
    is_open: Cell<bool>,
}

impl ParkedTasks {
    /// A future of 16 bytes.
    fn park(self: Rc<Self>, place: usize) -> impl Future<Output = ()> {
        poll_fn(move |cx| {
            if self.is_open.get() {
                self.parked.set(self.parked.get() - 1);
                return Poll::Ready(());
            }
            self.wakers[place].set(cx.waker().clone());
            self.parked.set(self.parked.get() + 1);
            Poll::Pending
        })
    }

    async fn until_parked_are<R: Runtime>(&self, count: u64) {
        while self.parked.get() != count {
            R::sleep(Duration::from_millis(1)).await;
        }
    }
}

pub(super) fn tasks<R: Runtime>(runtime: R, size: Size) -> Sample {
    let wakers = (0..size.count).map(|_| Cell::new(Waker::noop().clone())).collect();
    let park = Rc::new(ParkedTasks { wakers, parked: Cell::new(0), is_open: Cell::new(false) });
    runtime.run(bursts::<R>(size.count, async move |at_peak| {
        park.is_open.set(false);
        (0..park.wakers.len()).for_each(|place| R::spawn_detached(park.clone().park(place)));
        park.until_parked_are::<R>(size.count).await;
        at_peak();
        park.is_open.set(true);
        park.wakers.iter().for_each(|waker| waker.replace(Waker::noop().clone()).wake());
        park.until_parked_are::<R>(0).await;
    }))
}

/// Counts the future and the runtime's entry for it.
pub(super) fn timers<R: Runtime>(runtime: R, size: Size) -> Sample {
    runtime.run(bursts::<R>(size.count, async move |at_peak| {
        let mut sleeps = Sleeps::<R>::new();
        assert_eq!(sleeps.arm(size.count, |index| R::sleep(long_delay(index))).await, size.count);
        R::sleep(Duration::from_millis(1)).await;
        at_peak();
        sleeps.cancel();
    }))
}
