//! Descriptors on the loop. Streams implement the `AsyncRead` and `AsyncWrite` of `futures-io`.

mod source;

#[doc(no_inline)]
pub use futures_io::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};
pub(crate) use source::Source;
