//! A chat room in the browser: async-tungstenite on the connections that `http::serve` upgrades.
//!
//! ```text
//! cargo run --example websocket_chat -- 127.0.0.1:8080
//! ```

#[path = "../cli.rs"]
mod cli;
#[path = "../listen.rs"]
mod listen;
mod room;

use std::process::ExitCode;
use std::rc::Rc;

use async_tungstenite::tungstenite::handshake::server::create_response_with_body;
use phaseloop::http::header::{CONTENT_TYPE, HOST, ORIGIN};
use phaseloop::http::{self, Body, BoxError, Reply, Request, Response, StatusCode};
use phaseloop::signal;
use room::Room;

const USAGE: &str = "\
usage: websocket_chat ADDRESS

Serves a chat room, until SIGTERM or Ctrl-C. Open the URL that it prints in two tabs.
";

fn main() -> ExitCode {
    cli::run(USAGE, async |arguments| {
        let [address] = cli::operands(arguments, ["ADDRESS"])?;
        let room = Rc::new(Room::default());
        let (termination, closing) = (signal::termination()?, room.clone());
        let stop = async move {
            termination.await;
            closing.close();
        };
        let handler = async move |request| route(&room, request);
        Ok(http::serve(listen::listen("http", &address)?, handler).stop_on(stop).await?)
    })
}

fn route(room: &Rc<Room>, mut request: Request) -> Result<Response, BoxError> {
    match request.uri().path() {
        "/" => {
            let page = Body::from(include_str!("page.html"));
            Ok(Response::builder().header(CONTENT_TYPE, "text/html; charset=utf-8").body(page)?)
        }
        "/socket" if is_from_another_site(&request) => StatusCode::FORBIDDEN.into_response(),
        "/socket" => match create_response_with_body(&request, Body::empty) {
            Ok(switching_protocols) => {
                let (room, upgrade) = (room.clone(), http::upgrade(&mut request));
                phaseloop::spawn(async move {
                    if let Ok(connection) = upgrade.await {
                        room.host(connection).await;
                    }
                });
                Ok(switching_protocols)
            }
            Err(error) => (StatusCode::BAD_REQUEST, format!("{error}\n")).into_response(),
        },
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

/// Browsers let any page open a WebSocket to any server, and only say which page it was.
fn is_from_another_site(request: &Request) -> bool {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    header(ORIGIN).is_some_and(|origin| origin.split_once("://").map(|(_, host)| host) != header(HOST))
}
