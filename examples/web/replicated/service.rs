//! An account on two replicas, and its client. Nothing here knows of the simulator.
//!
//! Either replica takes a deposit, answers, and copies it to the other for as long as that takes. A client that
//! hears nothing tries again, so each deposit has a number by which a repeat is recognised.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use phaseloop::http::{self, Client, Request};
use phaseloop::net::TcpListener;
use phaseloop::time::{sleep, timeout};

const ATTEMPT_TIMEOUT: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Version {
    Faulty,
    Corrected,
}

/// Serves the account. `name` is this replica's, and `other` is the other's `HOST:PORT`.
pub(crate) async fn replica(version: Version, name: String, listener: TcpListener, other: String) -> io::Result<()> {
    // Each entry is worth one coin.
    let (ledger, client) = (Rc::new(RefCell::new(BTreeSet::new())), Client::new());
    let handle = async move |request: Request| {
        match request.uri().path()[1..].split_once('/') {
            Some(("deposit", number)) => {
                let entry = match version {
                    // The bug: this recognises a repeat only on the replica that took the first attempt.
                    Version::Faulty => format!("{name}-{number}"),
                    Version::Corrected => number.to_owned(),
                };
                if ledger.borrow_mut().insert(entry.clone()) {
                    let (client, other) = (client.clone(), other.clone());
                    phaseloop::spawn(async move { post(&client, &[&other], &format!("copy/{entry}")).await });
                }
            }
            Some(("copy", entry)) => _ = ledger.borrow_mut().insert(entry.to_owned()),
            _ => {}
        }
        ledger.borrow().len().to_string()
    };
    http::serve(listener, handle).await
}

/// Pays in one coin. It returns once a replica has taken it.
pub(crate) async fn deposit(client: &Client, replicas: &[&str], number: u64) {
    post(client, replicas, &format!("deposit/{number}")).await;
}

pub(crate) async fn balance(client: &Client, replica: &str) -> io::Result<u64> {
    let text = client.get(format!("http://{replica}/")).send().await?.error_for_status()?.text().await?;
    text.parse().map_err(io::Error::other)
}

/// Tries the replicas in turn until one answers.
async fn post(client: &Client, replicas: &[&str], path: &str) {
    for replica in replicas.iter().cycle() {
        let attempt =
            async { client.post(format!("http://{replica}/{path}")).send().await?.error_for_status()?.text().await };
        if let Ok(Ok(_)) = timeout(ATTEMPT_TIMEOUT, attempt).await {
            return;
        }
        sleep(RETRY_PAUSE).await;
    }
}
