//! Turns a stream's chunks into events.
//!
//! An async call does the reading. It runs as a microtask, so it leaves each event to a tick: what a
//! listener queues then runs in the order that follows a callback, ticks first.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use futures_core::Stream;

use crate::event_loop::observer::Origin;
use crate::event_loop::phase::Queue;
use crate::event_loop::state::{self, AsyncContext, State, WakeCause};
use crate::event_loop::work::{Site, catch};
use crate::fs::{ReadStream, cached};
use crate::promise::Promise;

pub(super) enum ReadEvent {
    Open,
    Data(Vec<u8>),
    End,
    Error(io::Error),
    Close,
}

type OnEvent = Box<dyn FnMut(&ReadEvent)>;

struct ReadListener {
    wants: fn(&ReadEvent) -> bool,
    context: Option<Box<AsyncContext>>,
    /// Events come only from ticks, so a listener is never called from inside itself.
    call: RefCell<OnEvent>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum FlowMode {
    Unstarted,
    Flowing,
    Paused,
}

pub(super) struct Flow {
    site: Site,
    listeners: RefCell<Vec<Rc<ReadListener>>>,
    mode: Cell<FlowMode>,
    /// Data has been asked for, so the stream reads ahead even while it is paused.
    wanted: Cell<bool>,
    /// Chunks that have been read, and not yet emitted.
    held: RefCell<VecDeque<Vec<u8>>>,
    held_bytes: Cell<usize>,
    /// The end of the file comes after what is held.
    exhausted: Cell<bool>,
    destroyed: Cell<bool>,
    handles_lost: Cell<bool>,
    closed: Cell<bool>,
    reader: Cell<Option<Waker>>,
}

/// Listeners often hold a handle of their own stream. This breaks that cycle, also in a shutdown.
struct CloseOnDrop(Rc<Flow>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.destroyed.set(true);
        self.0.closed.set(true);
        self.0.held.take();
        self.0.listeners.take();
    }
}

impl Flow {
    #[track_caller]
    pub(super) fn start(stream: ReadStream) -> Rc<Self> {
        let flow = Rc::new(Self {
            site: stream.site,
            listeners: RefCell::default(),
            mode: Cell::new(FlowMode::Unstarted),
            wanted: Cell::new(false),
            held: RefCell::default(),
            held_bytes: Cell::new(0),
            exhausted: Cell::new(false),
            destroyed: Cell::new(false),
            handles_lost: Cell::new(false),
            closed: Cell::new(false),
            reader: Cell::new(None),
        });
        let running = CloseOnDrop(flow.clone());
        Promise::<()>::from_async(async move {
            let error = running.0.read_all(stream).await.err();
            running.0.destroyed.set(true);
            running.0.clone().in_a_tick(move |_| running.0.finish(error));
            Ok(())
        });
        flow
    }

    pub(super) fn listen(&self, wants: fn(&ReadEvent) -> bool, context: Option<Box<AsyncContext>>, call: OnEvent) {
        if !self.closed.get() {
            self.listeners.borrow_mut().push(Rc::new(ReadListener { wants, context, call: RefCell::new(call) }));
        }
    }

    pub(super) fn pause(&self) {
        self.mode.set(FlowMode::Paused);
    }

    pub(super) fn resume(self: &Rc<Self>) {
        if self.mode.replace(FlowMode::Flowing) != FlowMode::Flowing && !self.destroyed.get() {
            self.wanted.set(true);
            self.emit_held_soon();
        }
    }

    pub(super) fn is_paused(&self) -> bool {
        self.mode.get() == FlowMode::Paused
    }

    pub(super) fn destroy(&self) {
        self.destroyed.set(true);
        self.wake_reader();
    }

    pub(super) fn is_destroyed(&self) -> bool {
        self.destroyed.get()
    }

    pub(super) fn lose_handles(&self) {
        self.handles_lost.set(true);
        self.wake_reader();
    }

    async fn read_all(self: &Rc<Self>, mut stream: ReadStream) -> io::Result<()> {
        if poll_fn(|cx| stream.poll_open(cx)).await? {
            self.in_a_tick(|flow| _ = flow.emit(&ReadEvent::Open));
        }
        let outcome = poll_fn(|cx| self.poll_read(&mut stream, cx)).await;
        self.destroyed.set(true);
        drop(stream);
        // Node closes the file on its pool, and so hears of it in the next poll phase.
        cached::next_poll_phase(self.site).await;
        outcome
    }

    /// Ready when there is nothing more to read, or nobody left who could ask for it.
    fn poll_read(self: &Rc<Self>, stream: &mut ReadStream, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.destroyed.get() || (self.handles_lost.get() && self.mode.get() != FlowMode::Flowing) {
            return Poll::Ready(Ok(()));
        }
        self.reader.set(Some(cx.waker().clone()));
        if self.wanted.get() && !self.exhausted.get() && self.held_bytes.get() < stream.chunk_size {
            match ready!(Pin::new(stream).poll_next(cx)).transpose()? {
                Some(chunk) => {
                    self.held_bytes.set(self.held_bytes.get() + chunk.len());
                    self.held.borrow_mut().push_back(chunk);
                }
                None => self.exhausted.set(true),
            }
            self.emit_held_soon();
        }
        Poll::Pending
    }

    fn emit_held_soon(self: &Rc<Self>) {
        self.in_a_tick(Self::emit_held);
    }

    /// Diagnostics give the tick the line that made the stream.
    fn in_a_tick(self: &Rc<Self>, step: impl FnOnce(&Rc<Self>) + 'static) {
        let (flow, origin) = (self.clone(), Origin { api: "ReadStream", queue: Queue::Tick, site: self.site });
        state::with(origin.api, |state| {
            let callback = state.bind(origin, move || step(&flow));
            state.push_tick(callback);
        });
    }

    fn emit_held(self: &Rc<Self>) {
        // First, so that the stream outlives a listener's panic. The reader runs after this tick.
        self.wake_reader();
        while self.mode.get() == FlowMode::Flowing && !self.destroyed.get() {
            let chunk = self.held.borrow_mut().pop_front();
            if self.exhausted.get() && self.held.borrow().is_empty() {
                // As in Node, the end is a tick ahead of any that the last chunk's listeners queue.
                self.in_a_tick(|flow| flow.emit_end());
            }
            let Some(chunk) = chunk else { return };
            self.held_bytes.set(self.held_bytes.get() - chunk.len());
            if let Err(payload) = catch(|| self.emit(&ReadEvent::Data(chunk))) {
                self.emit_held_soon();
                std::panic::resume_unwind(payload);
            }
        }
    }

    fn emit_end(&self) {
        if !self.destroyed.get() {
            self.destroy();
            self.emit(&ReadEvent::End);
        }
    }

    /// The wake spends no budget: there is one for each read, and each read takes a turn.
    fn wake_reader(&self) {
        let Some(reader) = self.reader.take() else { return };
        if state::is_inside_runtime() { state::wake_from_callback(WakeCause::Event, reader) } else { reader.wake() }
    }

    fn finish(&self, error: Option<io::Error>) {
        let failure = error.map(ReadEvent::Error);
        if let Some(event @ ReadEvent::Error(error)) = &failure {
            assert!(self.emit(event), "a `ReadStream` failed, and has no `on_error` listener: {error}");
        }
        self.emit(&ReadEvent::Close);
    }

    /// Returns whether anyone listened.
    fn emit(&self, event: &ReadEvent) -> bool {
        let count = self.listeners.borrow().len();
        let mut heard = false;
        for listener in (0..count).map_while(|index| self.listeners.borrow().get(index).cloned()) {
            if (listener.wants)(event) {
                heard = true;
                let call = || listener.call.borrow_mut()(event);
                match &listener.context {
                    Some(context) => context.run(call),
                    None => State::with_locals(None, call),
                }
            }
        }
        heard
    }
}
