//! What only the crate's own tests use.

pub(crate) mod fuzz;
#[cfg(phaseloop_loom)]
pub(crate) mod models;
