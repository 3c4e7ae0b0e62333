//! Events within one loop: a typed [`Emitter`], and a [`ChangeObserver`] that reports in batches.
//!
//! Who calls the listeners decides when microtasks run. [`Emitter::emit`] calls them from your code,
//! as `button.click()` does. [`Emitter::dispatch`] has the loop call them, as a real click does.
//!
//! ```
//! use phaseloop::events::Emitter;
//!
//! phaseloop::run(|| {
//!     let click = Emitter::new();
//!     for n in [1, 2] {
//!         click.on(move |()| {
//!             phaseloop::queue_microtask(move || println!("microtask {n}"));
//!             println!("listener {n}");
//!         });
//!     }
//!     click.emit(()); // listener 1, listener 2, microtask 1, microtask 2
//!     click.dispatch(()); // listener 1, microtask 1, listener 2, microtask 2
//! });
//! ```

mod changes;
mod emitter;
mod input;
mod listeners;
mod stream;

pub use changes::ChangeObserver;
pub use emitter::Emitter;
pub use listeners::ListenerId;
pub(crate) use listeners::{Listeners, Round};
pub use stream::EventStream;
