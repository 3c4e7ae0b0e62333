//! A browser's frames and idle time, under any profile: for games, simulations and terminal UIs.
//!
//! A frame runs in the render phase, at the end of a turn, in this order:
//!
//! 1. the [`on_frame_start`] hooks;
//! 2. the callbacks of [`request_animation_frame`], and the tasks that await [`next_frame`];
//! 3. if [`request_paint`] has been called, the [`on_layout`] hooks and then the [`on_paint`] hooks.
//!
//! A checkpoint follows each of them, and nothing else runs in between. Frames happen only on
//! request, and a request holds the loop alive; hooks do neither.
//!
//! ```
//! use std::{cell::Cell, rc::Rc};
//!
//! use phaseloop::frames;
//!
//! phaseloop::run(|| {
//!     let position = Rc::new(Cell::new(0));
//!     let shown = position.clone();
//!     frames::set_frame_rate(120.0);
//!     frames::on_paint(move |_| println!("{:>1$}", "o", shown.get()));
//!     phaseloop::spawn(async move {
//!         while position.get() < 5 {
//!             let frame = frames::next_frame().await;
//!             position.set(position.get() + 1 + frame.skipped() as usize);
//!             frames::request_paint();
//!         }
//!     });
//! });
//! ```

mod grid;
mod idle;
mod next_frame;
mod renderer;
mod requests;

pub use grid::Frame;
pub use idle::{IdleDeadline, IdleRequest, request_idle_callback, request_idle_callback_within};
pub use next_frame::{NextFrame, next_frame};
pub use requests::{
    FrameRequest, on_frame_start, on_layout, on_paint, request_animation_frame, request_paint, set_frame_rate,
};
