//! Which engine's loop to follow, and the few decisions in which the engines differ.

/// The engine whose order a runtime keeps.
///
/// ```
/// use phaseloop::{Profile, Runtime};
///
/// let runtime = Runtime::builder().profile(Profile::Node10).build()?;
/// runtime.run(|| println!("as in Node 10"));
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum Profile {
    /// Node 20 and later: a checkpoint follows every callback, and timers end the turn.
    #[default]
    Node,
    /// Node 10: a checkpoint follows each timer list and the whole check phase, and timers begin
    /// the turn.
    Node10,
    /// A browser: timers run by deadline, a delay of zero stays zero until timers nest six deep,
    /// input events go before timers, and an unhandled rejection is reported in the next pending phase.
    Browser,
}

#[derive(Clone, Copy)]
pub(crate) struct Policy {
    /// Timers begin the turn. Otherwise they end it, and also run once before the first.
    pub(crate) timers_first: bool,
    /// One checkpoint serves a whole timer list, and one the whole check phase.
    pub(crate) batched_checkpoints: bool,
    /// Each timer has a deadline of its own, in place of a list for each duration.
    pub(crate) timers_by_deadline: bool,
    /// Input events go before every timer.
    pub(crate) input_first: bool,
    /// A callback that panics into the hook loses its checkpoint.
    pub(crate) panic_skips_checkpoint: bool,
    /// An unhandled rejection is reported in a later task, not at the end of its checkpoint.
    pub(crate) rejections_wait: bool,
}

impl Profile {
    pub(crate) fn policy(self) -> Policy {
        Policy {
            timers_first: self == Self::Node10,
            batched_checkpoints: self == Self::Node10,
            timers_by_deadline: self == Self::Browser,
            input_first: self == Self::Browser,
            panic_skips_checkpoint: self != Self::Browser,
            rejections_wait: self == Self::Browser,
        }
    }
}
