//! The program under test. Every service gives back what it was sent, each by another way.
//!
//! It prints its two addresses, answers each line of its input with the size of its heap, and stops
//! at the end of its input.

use std::alloc::System;
use std::error::Error;
use std::io;
use std::process::Stdio;

use futures::{AsyncWriteExt, future};
use phaseloop::fs::{self, File, ReadStream};
use phaseloop::http::header::CONTENT_LENGTH;
use phaseloop::http::{self, Body, Bytes, Request, Response, StatusCode};
use phaseloop::net::{TcpListener, TcpSocket};
use phaseloop::process::Command;
use phaseloop::{Runtime, spawn, spawn_blocking};
use rlimit::Resource;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tempfile::NamedTempFile;

use crate::wire::SOCKET_BUFFER;

pub(crate) const DESCRIPTOR_LIMIT: u64 = 64;
pub(crate) const FILE_THREADS: usize = 2;
/// Comes before each answer, since the test harness prints too.
pub(crate) const PREFIX: &str = "soak: ";

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

pub(crate) fn run() -> io::Result<()> {
    // Only the soft limit, which leaves the descriptors that a leak check at exit needs.
    Resource::NOFILE.set(DESCRIPTOR_LIMIT, Resource::NOFILE.get_hard()?)?;
    Runtime::builder().file_threads(FILE_THREADS).build()?.block_on(async {
        let (echo, web) = (listen()?, listen()?);
        println!("{PREFIX}{} {}", echo.local_addr()?, web.local_addr()?);
        spawn(async { serve_echo(echo).await.unwrap() });
        let server = http::serve(web, answer).on_error(|error| {
            if !error.to_string().starts_with("out of descriptors") {
                eprintln!("{error}");
            }
        });
        server.stop_on(spawn_blocking(report_heap)).await
    })
}

fn listen() -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_nodelay(true)?;
    socket.set_send_buffer_size(SOCKET_BUFFER)?;
    socket.set_recv_buffer_size(SOCKET_BUFFER)?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    socket.listen(u32::MAX)
}

/// It blocks, since the loop's own `stdin` holds a descriptor at some times and not at others.
fn report_heap() {
    for _ in io::stdin().lines() {
        println!("{PREFIX}{}", heap_size());
    }
}

pub(crate) fn heap_size() -> usize {
    // In this order, so that a busy pool cannot make the difference too small.
    let freed = HEAP.stats().bytes_deallocated;
    HEAP.stats().bytes_allocated - freed
}

async fn serve_echo(listener: TcpListener) -> io::Result<()> {
    loop {
        let (reader, mut writer) = listener.accept().await?.0.into_split();
        spawn(async move { futures::io::copy(reader, &mut writer).await });
    }
}

/// Running out of descriptors is a 503. Any other error goes to standard error, and fails the test.
async fn answer(request: Request) -> io::Result<Response> {
    let (head, body) = request.into_parts();
    let echoed = match head.uri.path() {
        "/echo" => Ok(body),
        "/whole-file" => spawn(through_whole_file(body.bytes(usize::MAX).await?)).await.unwrap(),
        "/streamed-file" => through_streamed_file(body.bytes(usize::MAX).await?).await,
        "/child" => through_child(body.bytes(usize::MAX).await?).await,
        other => panic!("no route for {other}"),
    };
    let response = match echoed {
        Err(error) if is_out_of_descriptors(&error) => {
            Response::builder().status(StatusCode::SERVICE_UNAVAILABLE).body(Body::empty())
        }
        echoed => {
            let length = head.headers.get(CONTENT_LENGTH);
            length.iter().fold(Response::builder(), |reply, &length| reply.header(CONTENT_LENGTH, length)).body(echoed?)
        }
    };
    Ok(response.unwrap())
}

fn is_out_of_descriptors(error: &(dyn Error + 'static)) -> bool {
    let code = error.downcast_ref().and_then(io::Error::raw_os_error);
    code == Some(libc::EMFILE) || error.source().is_some_and(is_out_of_descriptors)
}

/// `NamedTempFile::new` would hide the OS's code for an error.
pub(crate) fn new_path() -> io::Result<tempfile::TempPath> {
    tempfile::Builder::new().make(|_| Ok(())).map(NamedTempFile::into_temp_path)
}

async fn through_whole_file(payload: Bytes) -> io::Result<Body> {
    let path = new_path()?;
    fs::write(&path, payload).await?;
    Ok(fs::read(&path).await?.into())
}

/// Unlike the other, this is dropped half way when its client leaves.
async fn through_streamed_file(payload: Bytes) -> io::Result<Body> {
    let path = new_path()?;
    let mut file = File::create(&path).await?;
    file.write_all(&payload).await?;
    file.close().await?;
    Ok(Body::from_stream(ReadStream::from(File::open(&path).await?)))
}

async fn through_child(payload: Bytes) -> io::Result<Body> {
    let mut command = Command::new("cat");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.kill_on_drop(payload.len().is_multiple_of(2)).spawn()?;
    let mut input = child.stdin.take().unwrap();
    let feed = async move { input.write_all(&payload).await };
    let ((), output) = future::try_join(feed, child.wait_with_output()).await?;
    assert!(output.status.success(), "cat ended with {}", output.status);
    Ok(output.stdout.into())
}
