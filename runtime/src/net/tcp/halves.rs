//! The halves of a TCP connection.

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use crate::net::TcpStream;
use crate::net::halves::{half_methods, half_types, read_half_methods, write_half_methods};
use crate::net::stream::{impl_async_read, impl_async_write};

half_types!(TcpStream);
half_methods!(TcpStream: ReadHalf<'_>, WriteHalf<'_>, OwnedReadHalf, OwnedWriteHalf);
read_half_methods!(ReadHalf<'_>, OwnedReadHalf);
write_half_methods!(WriteHalf<'_>, OwnedWriteHalf);
impl_async_read!(ReadHalf<'_> => stream.inner, OwnedReadHalf => stream.inner);
impl_async_write!(WriteHalf<'_> => stream.inner, OwnedWriteHalf => stream.inner);
