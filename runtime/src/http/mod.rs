//! An HTTP/1.1 and HTTP/2 server and client, on hyper.
//!
//! To drive hyper's connections yourself, use the adapters in [`rt`].

mod body;
mod client;
pub mod rt;

pub use body::Body;
#[doc(no_inline)]
pub use bytes::Bytes;
pub use client::*;
#[doc(no_inline)]
pub use hyper::{HeaderMap, Method, Request, Response, StatusCode, Uri, Version, header};

/// Any error, as hyper and tower pass them around.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
