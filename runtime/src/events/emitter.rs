//! One kind of event, and those who listen for it.

use std::cell::Cell;
use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;

use futures_core::Stream;

use super::input::InputQueue;
use super::{EventStream, ListenerId, Listeners};
use crate::event_loop::state;

/// Calls its listeners, in the order they were added, with events of type `T`: Node's
/// `EventEmitter` for one event name. Clones share their listeners.
///
/// A listener that holds a clone of its own emitter keeps both in memory until it is removed.
///
/// ```
/// let saved = phaseloop::events::Emitter::<String>::new();
/// let id = saved.on(|name| println!("saved {name}"));
/// saved.once(|name| println!("the first was {name}"));
/// assert!(saved.emit("a.txt".to_owned()));
/// saved.off(id);
/// assert!(!saved.emit("b.txt".to_owned()));
/// ```
pub struct Emitter<T> {
    pub(super) listeners: Rc<Listeners<T>>,
}

impl<T: 'static> Emitter<T> {
    /// Creates an emitter with no listener. It needs a runtime only to [`dispatch`](Self::dispatch).
    pub fn new() -> Self {
        Self { listeners: Rc::default() }
    }

    /// Adds a listener. One that is added during an event first hears the next.
    ///
    /// It is `Fn` because it may emit the event again, and so be called while it is running.
    pub fn on(&self, listener: impl Fn(&T) + 'static) -> ListenerId {
        let id = ListenerId::next();
        self.listeners.add(id, listener);
        id
    }

    /// Adds a listener that is removed just before its first call.
    pub fn once(&self, listener: impl FnOnce(&T) + 'static) -> ListenerId {
        let (id, listeners, listener) = (ListenerId::next(), Rc::downgrade(&self.listeners), Cell::new(Some(listener)));
        self.listeners.add(id, move |event| {
            if let Some(listeners) = listeners.upgrade() {
                listeners.remove(id);
            }
            if let Some(listener) = listener.take() {
                listener(event);
            }
        });
        id
    }

    /// Removes a listener, and returns whether this emitter had it.
    pub fn off(&self, id: ListenerId) -> bool {
        self.listeners.remove(id)
    }

    /// Removes every listener, which also ends every stream.
    pub fn off_all(&self) {
        self.listeners.clear();
    }

    /// Returns the number of listeners, counting streams and waiting futures.
    pub fn listener_count(&self) -> usize {
        self.listeners.len()
    }

    /// Calls all the listeners now, so no microtask runs between them. Returns whether there were any.
    ///
    /// As in Node, a listener that is removed during the call still hears this event.
    ///
    /// # Panics
    ///
    /// With a listener's panic. The listeners after it are not called.
    pub fn emit(&self, event: T) -> bool {
        self.listeners.call_all(&event)
    }

    /// Has the loop call the listeners, with a checkpoint after each. The event holds the loop alive.
    ///
    /// Events are delivered in order, at the start of the next pending phase; under
    /// [`Profile::Browser`](crate::Profile::Browser), also ahead of any timer. As in a browser, a
    /// listener that is removed before its call is skipped. See [the module](super) for an example.
    ///
    /// # Panics
    ///
    /// Outside a runtime.
    #[track_caller]
    pub fn dispatch(&self, event: T) {
        let site = Location::caller();
        state::with("Emitter::dispatch", |state| {
            state.extension::<InputQueue>().push(state, self.listeners.clone(), event, site);
        });
    }
}

impl<T: Clone + 'static> Emitter<T> {
    /// Waits for the first event after this call, or `None` if the emitter is dropped first.
    ///
    /// This is Node's `events.once`. It resumes as a microtask. Dropping it removes its listener, and loses the
    /// event if that has come; a [`stream`](Self::stream) loses none.
    ///
    /// ```
    /// phaseloop::block_on(async {
    ///     let ready = phaseloop::events::Emitter::new();
    ///     ready.dispatch(8080);
    ///     assert_eq!(ready.next().await, Some(8080));
    /// });
    /// ```
    pub fn next(&self) -> impl Future<Output = Option<T>> + Unpin + use<T> {
        let mut events = EventStream::new(self, |sender| self.once(move |event| sender.push(event.clone())));
        poll_fn(move |cx| Pin::new(&mut events).poll_next(cx))
    }

    /// Returns a stream of every event after this call: Node's `events.on`. See [`EventStream`].
    pub fn stream(&self) -> EventStream<T> {
        EventStream::new(self, |sender| self.on(move |event| sender.push(event.clone())))
    }
}

impl<T: 'static> Default for Emitter<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for Emitter<T> {
    fn clone(&self) -> Self {
        Self { listeners: self.listeners.clone() }
    }
}

impl<T> fmt::Debug for Emitter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emitter").field("listeners", &self.listeners.len()).finish()
    }
}
