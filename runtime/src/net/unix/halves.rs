//! The halves of a Unix connection.

use std::io;
use std::os::unix::net::SocketAddr;
use std::task::{Context, Poll};

use crate::net::UnixStream;
use crate::net::halves::{half_methods, half_types, read_half_methods, write_half_methods};
use crate::net::stream::{impl_async_read, impl_async_write};

half_types!(UnixStream);
half_methods!(UnixStream: ReadHalf<'_>, WriteHalf<'_>, OwnedReadHalf, OwnedWriteHalf);
read_half_methods!(ReadHalf<'_>, OwnedReadHalf);
write_half_methods!(WriteHalf<'_>, OwnedWriteHalf);
impl_async_read!(ReadHalf<'_> => stream.inner, OwnedReadHalf => stream.inner);
impl_async_write!(WriteHalf<'_> => stream.inner, OwnedWriteHalf => stream.inner);
