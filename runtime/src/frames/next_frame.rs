//! Awaiting a frame.

use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use super::Frame;
use super::renderer::Renderer;
use crate::event_loop::queues::phase_queue::{Action, ItemId};
use crate::event_loop::remote::LoopId;
use crate::event_loop::state::{self, State};
use crate::event_loop::work::Site;

/// Waits for the next frame after its first poll, and resumes in the render phase, in order with the
/// callbacks of [`request_animation_frame`](super::request_animation_frame). Dropping it withdraws
/// the request. See [the module](super) for an example.
///
/// # Panics
///
/// When it is polled outside a runtime.
#[track_caller]
pub fn next_frame() -> NextFrame {
    NextFrame { site: Location::caller(), request: None }
}

/// The future from [`next_frame`].
#[must_use = "futures do nothing unless they are awaited"]
#[derive(Debug)]
pub struct NextFrame {
    site: Site,
    request: Option<QueuedRequest>,
}

#[derive(Debug)]
struct QueuedRequest {
    owner: LoopId,
    /// A loop that has shut down and is used again has a new renderer, whose ids start over.
    renderer_exists: Weak<()>,
    item_id: ItemId,
}

impl QueuedRequest {
    fn renderer(&self, state: &State) -> Option<Rc<Renderer>> {
        (self.owner == state.id() && self.renderer_exists.strong_count() > 0).then(|| Renderer::of(state))
    }
}

impl NextFrame {
    fn withdraw(&mut self) {
        if let Some(request) = self.request.take() {
            state::on_loop(request.owner, move |state| {
                request.renderer(state).into_iter().for_each(|renderer| renderer.cancel(request.item_id));
            });
        }
    }
}

impl Future for NextFrame {
    type Output = Frame;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Frame> {
        state::with("next_frame", |state| {
            let (mut waker, holds_loop) = (cx.waker().clone(), state.waiter_holds_loop());
            if let Some(request) = &self.request
                && let Some(renderer) = request.renderer(state)
            {
                let mut requests = renderer.requests.borrow_mut();
                let Some(queued) = requests.waker(request.item_id) else {
                    self.request = None;
                    return Poll::Ready(renderer.latest().expect("a frame took the request"));
                };
                std::mem::swap(queued, &mut waker);
                requests.set_ref(request.item_id, holds_loop);
            } else {
                self.withdraw();
                let renderer = Renderer::of(state);
                let item_id = renderer.request(state, Action::Wake(waker), holds_loop, self.site);
                self.request = Some(QueuedRequest {
                    owner: state.id(),
                    renderer_exists: Arc::downgrade(&renderer.exists),
                    item_id,
                });
            }
            Poll::Pending
        })
    }
}

impl Drop for NextFrame {
    fn drop(&mut self) {
        self.withdraw();
    }
}
