//! Who is in the room, and what each has yet to hear. It all lives on one loop, so it needs no lock.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::pin;

use async_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use async_tungstenite::tungstenite::{Message, Result};
use async_tungstenite::{WebSocketReceiver, WebSocketStream};
use futures::StreamExt;
use futures::channel::mpsc;
use futures::future::select;
use phaseloop::http::Upgraded;
use phaseloop::io::Corked;
use phaseloop::task::CancellationToken;
use serde_json::json;

/// In bytes. A guest who sends more is dropped.
const MAX_MESSAGE: usize = 4096;

/// A guest who falls this many messages behind is dropped, so that nobody waits for them and memory stays bounded.
const MAX_BACKLOG: usize = 1024;

#[derive(Default)]
pub(crate) struct Room {
    guests: RefCell<BTreeMap<u64, Guest>>,
    arrivals: Cell<u64>,
    is_closed: Cell<bool>,
}

struct Guest {
    backlog: mpsc::Sender<Message>,
    too_slow: CancellationToken,
}

impl Room {
    /// Serves one guest until they leave, fail or fall behind.
    pub(crate) async fn host(&self, connection: Upgraded) {
        if self.is_closed.get() {
            return;
        }
        let config = WebSocketConfig::default()
            .read_buffer_size(MAX_MESSAGE)
            .max_frame_size(Some(MAX_MESSAGE))
            .max_message_size(Some(MAX_MESSAGE));
        // The library flushes whenever a backlog is empty. Corked, all that a turn sends to a guest is one write.
        let connection = Corked::new(connection);
        let (writer, reader) = WebSocketStream::from_raw_socket(connection, Role::Server, Some(config)).await.split();

        let number = self.arrivals.replace(self.arrivals.get() + 1) + 1;
        let name = format!("guest {number}");
        let ((backlog, unsent), too_slow) = (mpsc::channel(MAX_BACKLOG), CancellationToken::new());
        self.guests.borrow_mut().insert(number, Guest { backlog, too_slow: too_slow.clone() });
        self.announce(json!({ "text": format!("{name} joined") }));

        // When the backlog ends, `forward` closes the WebSocket properly.
        let (hear, speak) = (pin!(unsent.map(Ok).forward(writer)), pin!(self.listen_to(&name, reader)));
        too_slow.run_until_cancelled(select(hear, speak)).await;

        self.guests.borrow_mut().remove(&number);
        self.announce(json!({ "text": format!("{name} left") }));
    }

    /// Says goodbye to everyone, once they have heard what was said.
    pub(crate) fn close(&self) {
        self.is_closed.set(true);
        self.guests.take();
    }

    async fn listen_to(&self, name: &str, mut reader: WebSocketReceiver<Corked<Upgraded>>) -> Result<()> {
        while let Some(message) = reader.next().await {
            if let Message::Text(text) = message? {
                self.announce(json!({ "from": name, "text": text.as_str() }));
            }
            // One message a turn, or a burst would fill every backlog before anyone could read theirs.
            phaseloop::yield_now().await;
        }
        Ok(())
    }

    fn announce(&self, event: serde_json::Value) {
        let message = Message::text(event.to_string());
        for guest in self.guests.borrow_mut().values_mut() {
            if guest.backlog.try_send(message.clone()).is_err() {
                guest.too_slow.cancel();
            }
        }
    }
}
