//! The `http_server` example, run as a program, and axum on the loop.

#[path = "../../../../runtime/src/testing/fuzz.rs"]
mod fuzz;
#[path = "../../../tests/support/mod.rs"]
mod support;

mod axum_handlers;
mod clients;
mod files;
mod lifecycle;
mod raw;
mod routes;
