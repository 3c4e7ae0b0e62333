//! The `http_server` example.
fn main() {}
