//! The `animation` example.
fn main() {}
