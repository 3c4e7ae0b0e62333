//! The `forked_timer` example.
fn main() {}
