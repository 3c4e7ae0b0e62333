//! Node's callbacks on a [`ReadStream`].

mod flow;

use std::panic::Location;
use std::rc::Rc;
use std::{fmt, io};

use flow::{Flow, ReadEvent};

use super::ReadStream;
use crate::event_loop::observer::Origin;
use crate::event_loop::phase::Queue;
use crate::event_loop::state;

impl ReadStream {
    /// Opens the file, and hands the stream to the loop, which calls listeners as Node does.
    ///
    /// # Panics
    ///
    /// Outside a runtime.
    #[track_caller]
    pub fn events(self) -> ReadEvents {
        state::with("ReadStream::events", |_| ());
        ReadEvents(Rc::new(Handles(Flow::start(self))))
    }
}

/// A [`ReadStream`] that calls listeners. Clones share the stream, and dropping one stops nothing.
///
/// For a small file, `open`, `data`, `end` and `close` each come in a poll phase of their own, and
/// `close` is always last. Data flows from the first [`on_data`](Self::on_data) on. A paused stream
/// reads ahead until it has a chunk's worth, and then does not hold the loop alive. It closes its file
/// if its last handle is dropped.
///
/// ```
/// phaseloop::run(|| {
///     let stream = phaseloop::fs::ReadStream::open("Cargo.toml").events();
///     let same = stream.clone();
///     stream
///         .on_open(|| println!("1: open"))
///         .on_data(move |chunk| {
///             println!("2: {} bytes, which is enough", chunk.len());
///             same.destroy();
///         })
///         .on_end(|| unreachable!())
///         .on_error(|error| eprintln!("{error}"))
///         .on_close(|| println!("3: close"));
/// });
/// ```
#[derive(Clone)]
pub struct ReadEvents(Rc<Handles>);

/// Stands for all the clones of one handle.
struct Handles(Rc<Flow>);

impl Drop for Handles {
    fn drop(&mut self) {
        self.0.lose_handles();
    }
}

impl ReadEvents {
    /// Calls `listener` when the file has been opened. A stream made from a `File` has no such event.
    #[track_caller]
    pub fn on_open(&self, listener: impl FnOnce() + 'static) -> &Self {
        self.once("on_open", |event| matches!(event, ReadEvent::Open), listener)
    }

    /// Calls `listener` with each chunk, and starts the flow unless the stream was paused.
    #[track_caller]
    pub fn on_data(&self, mut listener: impl FnMut(&[u8]) + 'static) -> &Self {
        let on_event = move |event: &ReadEvent| {
            if let ReadEvent::Data(chunk) = event {
                listener(chunk);
            }
        };
        self.listen("on_data", |event| matches!(event, ReadEvent::Data(_)), on_event);
        if !self.is_paused() {
            self.resume();
        }
        self
    }

    /// Calls `listener` after the last chunk. A stream that failed or was destroyed has no end.
    #[track_caller]
    pub fn on_end(&self, listener: impl FnOnce() + 'static) -> &Self {
        self.once("on_end", |event| matches!(event, ReadEvent::End), listener)
    }

    /// Calls `listener` if the open or a read fails, just before `close`. With no such listener, the
    /// error is a callback's panic, as it is an uncaught exception in Node.
    #[track_caller]
    pub fn on_error(&self, listener: impl FnOnce(&io::Error) + 'static) -> &Self {
        let mut listener = Some(listener);
        let on_event = move |event: &ReadEvent| {
            if let (ReadEvent::Error(error), Some(listener)) = (event, listener.take()) {
                listener(error);
            }
        };
        self.listen("on_error", |event| matches!(event, ReadEvent::Error(_)), on_event)
    }

    /// Calls `listener` when the file has been closed: in a poll phase, not in the close phase.
    #[track_caller]
    pub fn on_close(&self, listener: impl FnOnce() + 'static) -> &Self {
        self.once("on_close", |event| matches!(event, ReadEvent::Close), listener)
    }

    /// Holds back `data` until [`resume`](Self::resume).
    pub fn pause(&self) {
        self.flow().pause();
    }

    /// Resumes the delivery of chunks. What was read ahead comes in a tick. With no listener, chunks are dropped.
    pub fn resume(&self) {
        self.flow().resume();
    }

    /// Returns whether the stream has been paused.
    pub fn is_paused(&self) -> bool {
        self.flow().is_paused()
    }

    /// Stops the stream: no more `data` and no `end`. `close` follows in a later poll phase.
    pub fn destroy(&self) {
        self.flow().destroy();
    }

    /// Returns whether the stream has been destroyed, has failed or has ended.
    pub fn is_destroyed(&self) -> bool {
        self.flow().is_destroyed()
    }

    fn flow(&self) -> &Rc<Flow> {
        &self.0.0
    }

    #[track_caller]
    fn once(&self, api: &'static str, wants: fn(&ReadEvent) -> bool, listener: impl FnOnce() + 'static) -> &Self {
        let mut listener = Some(listener);
        self.listen(api, wants, move |_| listener.take().into_iter().for_each(|listener| listener()))
    }

    #[track_caller]
    fn listen(
        &self,
        api: &'static str,
        wants: fn(&ReadEvent) -> bool,
        listener: impl FnMut(&ReadEvent) + 'static,
    ) -> &Self {
        let origin = Origin { api, queue: Queue::Tick, site: Location::caller() };
        self.flow().listen(wants, state::with(api, |state| state.capture(origin)), Box::new(listener));
        self
    }
}

impl fmt::Debug for ReadEvents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadEvents")
            .field("paused", &self.is_paused())
            .field("destroyed", &self.is_destroyed())
            .finish()
    }
}
