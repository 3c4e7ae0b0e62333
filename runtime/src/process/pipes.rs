//! This process's ends of the pipes to a child.

use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll};

use futures_io::{AsyncRead, AsyncWrite};
use mio::Interest;

use crate::event_loop::reactor::{Direction, Label};
use crate::event_loop::work::Site;
use crate::io::{Source, impl_as_fd, ref_methods};
use crate::sys::poll::set_nonblocking;
use crate::sys::socket::writable_slices;
use crate::sys::stdio::without_sigpipe;

fn register(pipe: OwnedFd, interest: Interest, label: Label) -> io::Result<Source<File>> {
    set_nonblocking(pipe.as_fd(), true)?;
    Source::new(pipe.into(), interest, label)
}

/// Other programs expect their standard streams to block.
fn release(source: Source<File>) -> io::Result<OwnedFd> {
    let pipe = source.into_inner();
    set_nonblocking(pipe.as_fd(), false)?;
    Ok(pipe.into())
}

/// A child's standard input. It implements `AsyncWrite`; closing or dropping it ends the input.
///
/// A write that has to wait resumes in the poll phase, and a cancelled one has written nothing.
/// When the child has closed its end, a write fails with `BrokenPipe`.
///
/// ```
/// use futures::AsyncWriteExt;
/// use phaseloop::process::{Command, Stdio};
///
/// # phaseloop::block_on(async {
/// let mut sort = Command::new("sort").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
/// sort.stdin.take().unwrap().write_all(b"b\na\n").await?;
/// assert_eq!(sort.wait_with_output().await?.stdout, b"a\nb\n");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct ChildStdin {
    pipe: Closable,
}

ref_methods!(ChildStdin, pipe);

/// `None` once it is closed: a pipe has no shutdown.
#[derive(Debug)]
struct Closable(Option<Source<File>>);

impl Closable {
    fn set_ref(&self, has_ref: bool) {
        self.0.iter().for_each(|source| source.set_ref(has_ref));
    }

    fn has_ref(&self) -> bool {
        self.0.as_ref().is_some_and(Source::has_ref)
    }
}

impl ChildStdin {
    pub(super) fn new(pipe: OwnedFd, site: Site) -> io::Result<Self> {
        let source = register(pipe, Interest::WRITABLE, Label { kind: &"child's stdin", site })?;
        source.set_ready(Direction::Write, true);
        Ok(Self { pipe: Closable(Some(source)) })
    }

    /// Takes the pipe off the loop, and makes it block again. It fails if the pipe was closed.
    pub fn into_owned_fd(self) -> io::Result<OwnedFd> {
        release(self.pipe.0.ok_or_else(closed)?)
    }

    fn poll_output(&self, cx: &mut Context<'_>, write: impl Fn(&File) -> io::Result<usize>) -> Poll<io::Result<usize>> {
        self.pipe.0.as_ref().ok_or_else(closed)?.poll_io(cx, Direction::Write, |pipe| without_sigpipe(|| write(pipe)))
    }
}

fn closed() -> io::Error {
    io::Error::from_raw_os_error(libc::EPIPE)
}

impl AsyncWrite for ChildStdin {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_output(cx, |mut pipe| pipe.write(bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_output(cx, |mut pipe| pipe.write_vectored(writable_slices(slices)))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.pipe.0 = None;
        Poll::Ready(Ok(()))
    }
}

impl TryFrom<ChildStdin> for Stdio {
    type Error = io::Error;

    fn try_from(pipe: ChildStdin) -> io::Result<Self> {
        pipe.into_owned_fd().map(Self::from)
    }
}

macro_rules! output_pipe {
    ($(#[$doc:meta])* $name:ident, $kind:literal) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name {
            source: Source<File>,
        }

        impl $name {
            pub(super) fn new(pipe: OwnedFd, site: Site) -> io::Result<Self> {
                Ok(Self { source: register(pipe, Interest::READABLE, Label { kind: &$kind, site })? })
            }

            /// Takes the pipe off the loop, and makes it block again.
            pub fn into_owned_fd(self) -> io::Result<OwnedFd> {
                release(self.source)
            }
        }

        ref_methods!($name, source);
        impl_as_fd!($name, source);

        impl AsyncRead for $name {
            fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
                self.source.poll_io(cx, Direction::Read, |mut pipe| pipe.read(buffer))
            }
        }

        impl TryFrom<$name> for Stdio {
            type Error = io::Error;

            fn try_from(pipe: $name) -> io::Result<Self> {
                pipe.into_owned_fd().map(Self::from)
            }
        }
    };
}

output_pipe! {
    /// A child's standard output. It implements `AsyncRead`, and can become another child's input.
    ///
    /// A read that has to wait resumes in the poll phase, and a cancelled one loses nothing.
    ///
    /// ```
    /// use phaseloop::process::{Command, Stdio};
    ///
    /// # phaseloop::block_on(async {
    /// let mut echo = Command::new("echo").arg("hello").stdout(Stdio::piped()).spawn()?;
    /// let pipe = Stdio::try_from(echo.stdout.take().unwrap())?;
    /// let output = Command::new("tr").args(["a-z", "A-Z"]).stdin(pipe).output().await?;
    /// assert_eq!(output.stdout, b"HELLO\n");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    ChildStdout, "child's stdout"
}

output_pipe! {
    /// A child's standard error. It works as [`ChildStdout`] does.
    ChildStderr, "child's stderr"
}
