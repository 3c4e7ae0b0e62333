//! Work on the calls that phaseloop and tokio name alike.
//!
//! Each file of workloads is compiled twice, under `on_phaseloop` and under `on_tokio`, and takes the
//! names that differ from its parent.
#![allow(clippy::duplicate_mod, reason = "one source for both runtimes")]

pub(super) mod on_phaseloop;
pub(super) mod on_tokio;
