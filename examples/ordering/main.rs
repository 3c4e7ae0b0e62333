//! The `ordering` example.
fn main() {}
