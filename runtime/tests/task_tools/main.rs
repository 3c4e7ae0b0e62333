//! `JoinSet`, cancellation, task-local values, and other crates' channels and locks.

mod cancellation;
mod channels;
mod join_set;
mod locals;
#[path = "../support/mod.rs"]
mod support;
