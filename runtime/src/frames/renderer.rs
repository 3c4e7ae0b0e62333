//! One loop's frames: when the next is due, and what runs next in the one under way.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::grid::{Frame, Grid};
use crate::event_loop::clock::{CreatedAt, Nanos};
use crate::event_loop::phase::{Phase, Queue};
use crate::event_loop::queues::phase_queue::{Action, Item, ItemId, PhaseQueue};
use crate::event_loop::state::{self, Extension, ExtensionPoint, State, Step};
use crate::event_loop::work::{Hold, HoldDetail, Site, discard};
use crate::hooks::HookList;

const DEFAULT_RATE: f64 = 60.0;

#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum FrameStage {
    #[default]
    BetweenFrames,
    Start,
    /// With the end of their snapshot.
    Callbacks(ItemId),
    Layout,
    Paint,
}

#[derive(Default)]
pub(super) struct Renderer {
    pub(super) start_hooks: HookList,
    pub(super) layout_hooks: HookList,
    pub(super) paint_hooks: HookList,
    pub(super) requests: RefCell<PhaseQueue>,
    /// Lets a future that is `Send` tell whether this renderer still exists.
    pub(super) exists: Arc<()>,
    /// The first call of `request_paint` since the last paint began.
    dirty: Cell<Option<(Site, CreatedAt)>>,
    /// It begins at its first use.
    grid: Cell<Option<Grid>>,
    /// The next frame is the grid's first after this time.
    requested_at: Cell<Nanos>,
    /// The turn and phase in which a cancel last left no request.
    withdrawn_in: Cell<Option<(u64, Phase)>>,
    latest: Cell<Option<Frame>>,
    part: Cell<FrameStage>,
}

impl Renderer {
    pub(super) fn of(state: &State) -> Rc<Self> {
        state.extension()
    }

    /// The frame under way, or else the last one.
    pub(super) fn latest(&self) -> Option<Frame> {
        self.latest.get()
    }

    pub(super) fn request(&self, state: &State, action: Action, holds_loop: bool, site: Site) -> ItemId {
        self.note_request(state);
        self.requests.borrow_mut().push(Item::new(action, holds_loop, site, state.clock().created_at()))
    }

    pub(super) fn cancel(&self, item_id: ItemId) {
        let cancelled = self.requests.borrow_mut().cancel(item_id);
        if cancelled.is_some() && !self.requests.borrow().is_urgent() {
            self.withdrawn_in.set(state::try_with(position));
            // Only cancelled requests are left, and no frame may come to take them away.
            self.pop_any();
        }
        drop(cancelled);
    }

    pub(super) fn request_paint(&self, state: &State, site: Site) {
        self.note_request(state);
        self.dirty.set(self.dirty.get().or(Some((site, state.clock().created_at()))));
    }

    pub(super) fn set_rate(&self, state: &State, per_second: f64) {
        let (old, now) = (self.grid(state), state.clock().now());
        // The new grid's times that have already passed are not frames that the loop missed.
        if now < old.due(self.requested_at.get()) {
            self.requested_at.set(now);
        }
        self.grid.set(Some(Grid { origin: self.latest().map_or(old.origin, |frame| frame.time), per_second }));
    }

    fn grid(&self, state: &State) -> Grid {
        let grid = self.grid.get().unwrap_or_else(|| Grid { origin: state.clock().now(), per_second: DEFAULT_RATE });
        self.grid.set(Some(grid));
        grid
    }

    /// A request that is made during a frame counts from that frame's time. One that replaces a
    /// cancelled one takes over its time, or else renewing it in every turn would put frames off.
    fn note_request(&self, state: &State) {
        let replaces = self.withdrawn_in.take() == Some(position(state));
        if !replaces && !self.is_wanted() && self.part.get() == FrameStage::BetweenFrames {
            self.grid(state);
            self.requested_at.set(state.clock().now());
        }
    }

    fn is_wanted(&self) -> bool {
        self.dirty.get().is_some() || self.requests.borrow().is_urgent()
    }

    fn pop_any(&self) -> Option<Action> {
        let mut requests = self.requests.borrow_mut();
        let end = requests.end();
        requests.pop_before(end)
    }

    fn begin_frame(&self, state: &State) -> Option<()> {
        let frame = self.grid(state).frame(self.requested_at.get(), state.clock().now())?;
        self.latest.set(Some(frame));
        self.requested_at.set(frame.time);
        self.start_hooks.begin_round();
        self.part.set(FrameStage::Start);
        Some(())
    }

    fn next_action(&self) -> Option<Action> {
        match self.part.get() {
            FrameStage::BetweenFrames => None,
            FrameStage::Start => self.start_hooks.next_call().map(Action::Call),
            FrameStage::Callbacks(end) => self.requests.borrow_mut().pop_before(end),
            FrameStage::Layout => self.layout_hooks.next_call().map(Action::Call),
            FrameStage::Paint => self.paint_hooks.next_call().map(Action::Call),
        }
    }

    fn begin_next_part(&self) -> FrameStage {
        match self.part.get() {
            FrameStage::Start => FrameStage::Callbacks(self.requests.borrow().end()),
            FrameStage::Callbacks(_) if self.dirty.get().is_some() => {
                self.layout_hooks.begin_round();
                FrameStage::Layout
            }
            FrameStage::Layout => {
                self.dirty.set(None);
                self.paint_hooks.begin_round();
                FrameStage::Paint
            }
            FrameStage::BetweenFrames | FrameStage::Callbacks(_) | FrameStage::Paint => FrameStage::BetweenFrames,
        }
    }
}

fn position(state: &State) -> (u64, Phase) {
    (state.turn(), state.phase())
}

impl Extension for Renderer {
    fn next_step(&self, state: &State, point: ExtensionPoint) -> Option<Step> {
        if point != ExtensionPoint::End {
            return None;
        }
        if self.part.get() == FrameStage::BetweenFrames && self.is_wanted() {
            self.begin_frame(state)?;
        }
        let (phase, queue) = (Phase::Render, Queue::Frame);
        // The end of a frame returns `None`, so a whole turn lies between two frames, however late.
        while self.part.get() != FrameStage::BetweenFrames {
            match self.next_action() {
                Some(Action::Call(callback)) => return Some(Step { phase, queue, callback }),
                Some(Action::Wake(waker)) => return Some(Step::waking(phase, queue, waker)),
                None => self.part.set(self.begin_next_part()),
            }
        }
        None
    }

    fn deadline(&self, state: &State) -> Option<Nanos> {
        if self.part.get() != FrameStage::BetweenFrames {
            return Some(0);
        }
        self.is_wanted().then(|| self.grid(state).due(self.requested_at.get()))
    }

    fn holds_loop(&self) -> bool {
        self.part.get() != FrameStage::BetweenFrames
            || self.dirty.get().is_some()
            || self.requests.borrow().holds_loop()
    }

    fn holds(&self) -> Vec<Hold> {
        let paint = self.dirty.get().map(|(site, created_at)| Hold {
            kind: "paint",
            site,
            created_at,
            detail: HoldDetail::None,
        });
        self.requests.borrow().holds("animation frame").chain(paint).collect()
    }

    fn abandon(&self) {
        std::iter::from_fn(|| self.pop_any()).for_each(discard);
        [&self.start_hooks, &self.layout_hooks, &self.paint_hooks].into_iter().for_each(HookList::clear);
    }
}
