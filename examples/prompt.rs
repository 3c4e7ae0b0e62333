//! The `prompt` example.
fn main() {}
