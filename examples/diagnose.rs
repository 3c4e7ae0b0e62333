//! The `diagnose` example.
fn main() {}
