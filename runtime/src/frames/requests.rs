//! Asking for frames, and hooking into them.

use std::fmt;
use std::panic::Location;
use std::rc::{Rc, Weak};

use super::Frame;
use super::renderer::Renderer;
use crate::event_loop::observer::Origin;
use crate::event_loop::phase::Queue;
use crate::event_loop::queues::phase_queue::{Action, ItemId};
use crate::event_loop::state;
use crate::hooks::{Hook, HookList};

/// Runs `callback` in the next frame, in the render phase.
///
/// A frame runs a snapshot of the callbacks, so one that is requested by another waits for the
/// frame after.
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// use phaseloop::frames::request_animation_frame;
///
/// phaseloop::run(|| {
///     request_animation_frame(|first| {
///         request_animation_frame(move |second| assert!(second.time() > first.time()));
///     });
///     request_animation_frame(|_| unreachable!()).cancel();
/// });
/// ```
#[track_caller]
pub fn request_animation_frame(callback: impl FnOnce(Frame) + 'static) -> FrameRequest {
    let origin = Origin { api: "request_animation_frame", queue: Queue::Frame, site: Location::caller() };
    state::with(origin.api, |state| {
        let action = Action::Call(state.bind(origin, move || callback(running_frame())));
        let renderer = Renderer::of(state);
        FrameRequest { item_id: renderer.request(state, action, true, origin.site), renderer: Rc::downgrade(&renderer) }
    })
}

/// A handle from [`request_animation_frame`], which has an example. Dropping it cancels nothing.
#[derive(Clone)]
pub struct FrameRequest {
    renderer: Weak<Renderer>,
    item_id: ItemId,
}

impl FrameRequest {
    /// Drops the callback if it has not run, even if its frame has begun.
    pub fn cancel(&self) {
        if let Some(renderer) = self.renderer.upgrade() {
            renderer.cancel(self.item_id);
        }
    }
}

impl fmt::Debug for FrameRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FrameRequest").finish_non_exhaustive()
    }
}

/// Asks for the layout and paint hooks to run in a frame. However often it is called, the next frame lays out and
/// paints once. A frame that is under way does so itself, unless it has begun to paint.
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// use phaseloop::frames;
///
/// phaseloop::run(|| {
///     frames::on_paint(|_| println!("printed once"));
///     frames::request_paint();
///     frames::request_paint();
/// });
/// ```
#[track_caller]
pub fn request_paint() {
    let site = Location::caller();
    state::with("request_paint", |state| Renderer::of(state).request_paint(state, site));
}

/// Sets how many frames a second this loop can have, counting from the last. The default is 60.
///
/// Frames keep to a fixed grid of times. A loop that falls behind runs one frame, for the latest of
/// those times, and [skips](Frame::skipped) the others. See [the module](super) for an example.
///
/// # Panics
///
/// Outside a runtime, or unless the rate is above zero and at most a million.
#[track_caller]
pub fn set_frame_rate(per_second: f64) {
    assert!(
        per_second > 0.0 && per_second <= 1e6,
        "a frame rate must be above 0 and at most 1000000, not {per_second}"
    );
    state::with("set_frame_rate", |state| Renderer::of(state).set_rate(state, per_second));
}

/// Runs `hook` first in every frame, where a browser reports resizes and scrolls. A callback that it
/// requests runs in the same frame.
///
/// # Panics
///
/// Outside a runtime.
#[track_caller]
pub fn on_frame_start(hook: impl FnMut(Frame) + 'static) -> Hook {
    add_hook("on_frame_start", |renderer| &renderer.start_hooks, hook)
}

/// Runs `hook` after the callbacks, in every frame that [paints](request_paint).
///
/// # Panics
///
/// Outside a runtime.
#[track_caller]
pub fn on_layout(hook: impl FnMut(Frame) + 'static) -> Hook {
    add_hook("on_layout", |renderer| &renderer.layout_hooks, hook)
}

/// Runs `hook` last, in every frame that paints. See [`request_paint`] for an example.
///
/// # Panics
///
/// Outside a runtime.
#[track_caller]
pub fn on_paint(hook: impl FnMut(Frame) + 'static) -> Hook {
    add_hook("on_paint", |renderer| &renderer.paint_hooks, hook)
}

#[track_caller]
fn add_hook(api: &'static str, list: fn(&Renderer) -> &HookList, mut hook: impl FnMut(Frame) + 'static) -> Hook {
    let origin = Origin { api, queue: Queue::Frame, site: Location::caller() };
    state::with(api, |state| list(&Renderer::of(state)).add(state, origin, move || hook(running_frame())))
}

fn running_frame() -> Frame {
    state::try_with(|state| Renderer::of(state).latest()).flatten().expect("only a frame runs a frame's callbacks")
}
