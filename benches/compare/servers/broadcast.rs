//! Servers that pass every message on to every client, as plain bytes or over WebSocket.
//!
//! Each client has a task and a queue, as in a chat server. All the runtimes run the same code, on tokio's I/O traits.

use std::cell::RefCell;
use std::io;
use std::net::TcpListener;
use std::pin::pin;
use std::rc::Rc;

use anyhow::Result;
use axum::body::Bytes;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures::future::select;
use futures::{FutureExt, SinkExt, StreamExt};
use phaseloop::io::Corked;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use crate::workloads::pattern;

pub(crate) const MESSAGE: usize = 64;

const READ_BUFFER: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flush {
    EachMessage,
    /// The best that a program can do by hand.
    WhenQueueIsEmpty,
}

#[derive(Default)]
struct Room(RefCell<Vec<UnboundedSender<Bytes>>>);

impl Room {
    /// The queue starts with a greeting, which tells the client that it is in.
    fn join(&self) -> UnboundedReceiver<Bytes> {
        let (sender, queue) = mpsc::unbounded();
        sender.unbounded_send(pattern(MESSAGE).into()).unwrap();
        self.0.borrow_mut().push(sender);
        queue
    }

    fn publish(&self, message: Bytes) {
        self.0.borrow_mut().retain(|client| client.unbounded_send(message.clone()).is_ok());
    }
}

pub(super) async fn on_phaseloop(listener: TcpListener, is_websocket: bool) -> io::Result<()> {
    let (listener, room) = (phaseloop::net::TcpListener::from_std(listener)?, Rc::new(Room::default()));
    loop {
        let (stream, room) = (listener.accept().await?.0, room.clone());
        if is_websocket {
            phaseloop::spawn(attend_websocket(room, Corked::new(stream), Flush::EachMessage));
        } else {
            let (reader, writer) = stream.into_split();
            drop(attend_plain(room, reader, Corked::new(writer), Flush::EachMessage).map(phaseloop::spawn));
        }
    }
}

pub(super) async fn on_tokio(listener: TcpListener, is_websocket: bool, flush: Flush) -> io::Result<()> {
    let (listener, room) = (tokio::net::TcpListener::from_std(listener)?, Rc::new(Room::default()));
    loop {
        let (stream, room) = (listener.accept().await?.0, room.clone());
        if is_websocket {
            tokio::task::spawn_local(attend_websocket(room, stream, flush));
        } else {
            let (reader, writer) = stream.into_split();
            drop(attend_plain(room, reader, writer, flush).map(tokio::task::spawn_local));
        }
    }
}

/// Returns a client's two tasks.
fn attend_plain(
    room: Rc<Room>,
    reader: impl AsyncRead + Unpin + 'static,
    mut writer: impl AsyncWrite + Unpin + 'static,
    flush: Flush,
) -> [futures::future::LocalBoxFuture<'static, ()>; 2] {
    let mut queue = room.join();
    let hear = async move {
        let (mut reader, mut message) = (BufReader::with_capacity(READ_BUFFER, reader), [0; MESSAGE]);
        while reader.read_exact(&mut message).await.is_ok() {
            room.publish(Bytes::copy_from_slice(&message));
        }
    };
    let tell = async move {
        let mut batch = Vec::new();
        while let Some(message) = queue.next().await {
            if flush == Flush::EachMessage {
                writer.write_all(&message).await?;
            } else {
                batch.clear();
                batch.extend_from_slice(&message);
                while let Some(Some(message)) = queue.next().now_or_never() {
                    batch.extend_from_slice(&message);
                }
                writer.write_all(&batch).await?;
            }
            writer.flush().await?;
        }
        io::Result::Ok(())
    };
    [hear.boxed_local(), tell.map(drop).boxed_local()]
}

async fn attend_websocket(room: Rc<Room>, stream: impl AsyncRead + AsyncWrite + Unpin, flush: Flush) -> Result<()> {
    let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER);
    let (mut writer, mut reader) = tokio_tungstenite::accept_async_with_config(stream, Some(config)).await?.split();
    let mut queue = room.join().map(Message::Binary);
    let hear = async {
        while let Some(Ok(message)) = reader.next().await {
            room.publish(message.into_data());
        }
    };
    let tell = async {
        if flush == Flush::WhenQueueIsEmpty {
            return queue.map(Ok).forward(writer).await;
        }
        while let Some(message) = queue.next().await {
            writer.send(message).await?;
        }
        Ok(())
    };
    select(pin!(hear), pin!(tell)).await;
    Ok(())
}
