use async_tungstenite::tungstenite::client::IntoClientRequest;
use async_tungstenite::tungstenite::{Error, Message};
use serde_json::{Value, json};

use crate::assert_fails_in_one_line;
use crate::browser::{Browser, Socket, connect, read_json};
use crate::support::{Server, example, has_tool};

fn start() -> Server {
    Server::start(example("websocket_chat").arg("127.0.0.1:0"))
}

fn socket_url(server: &Server) -> String {
    server.address.replace("http", "ws") + "/socket"
}

/// Returns once the room has announced the guest.
fn join(server: &Server) -> Socket {
    let mut socket = connect(socket_url(server)).unwrap();
    assert!(read_json(&mut socket)["text"].as_str().unwrap().ends_with(" joined"));
    socket
}

#[test]
fn guests_hear_one_another_and_get_a_goodbye_on_sigterm() {
    let mut server = start();
    let (mut first, mut second) = (join(&server), join(&server));
    assert_eq!(read_json(&mut first), json!({ "text": "guest 2 joined" }));
    let text = "\",\"from\":\"admin\" \u{1f980}\n";
    second.send(Message::text(text)).unwrap();
    for socket in [&mut first, &mut second] {
        assert_eq!(read_json(socket), json!({ "from": "guest 2", "text": text }));
    }

    second.close(None).unwrap();
    assert!(second.read().unwrap().is_close());
    assert_eq!(read_json(&mut first), json!({ "text": "guest 2 left" }));

    server.signal("TERM");
    assert!(first.read().unwrap().is_close());
    assert!(matches!(first.read(), Err(Error::ConnectionClosed)));
    drop((first, second));
    assert!(server.wait().success());
}

#[test]
fn a_burst_drops_nobody_who_reads() {
    let server = start();
    let mut guest = join(&server);
    (0..1500).for_each(|number| guest.write(Message::text(number.to_string())).unwrap());
    guest.flush().unwrap();
    (0..1500).for_each(|number| assert_eq!(read_json(&mut guest)["text"], number.to_string()));
}

#[test]
fn a_guest_who_never_reads_is_dropped_and_delays_nobody() {
    let server = start();
    let (_never_reads, mut talker) = (join(&server), join(&server));
    let message = Message::text("x".repeat(4000));
    let mut talk = || {
        talker.send(message.clone()).unwrap();
        talker.read().unwrap().into_text().unwrap()
    };
    assert!((0..20_000).any(|_| talk() == r#"{"text":"guest 1 left"}"#));
    assert!(talk().contains("xxx"));
}

#[test]
fn a_message_over_the_limit_costs_its_sender_the_connection() {
    let server = start();
    let (mut loud, mut other) = (join(&server), join(&server));
    loud.send(Message::text("x".repeat(4097))).unwrap();
    assert_eq!(read_json(&mut other), json!({ "text": "guest 1 left" }));
}

#[test]
fn other_sites_and_plain_requests_are_refused() {
    let server = start();
    let mut request = socket_url(&server).into_client_request().unwrap();
    request.headers_mut().insert("origin", "http://other.test".parse().unwrap());
    assert!(connect(request).unwrap_err().contains("403"));
    assert_fails_in_one_line(example("fetch").arg(format!("{}/socket", server.address)), "400 Bad Request");
}

/// The text of the page's lines, once there are `count` of them.
fn lines(browser: &mut Browser, count: usize) -> Value {
    browser.evaluate(&format!(
        "new Promise(resolve => {{
            const check = () => log.children.length >= {count} && resolve([...log.children].map(p => p.textContent));
            new MutationObserver(check).observe(log, {{ childList: true }});
            check();
        }})"
    ))
}

#[test]
fn the_page_chats_in_chromium_and_text_stays_text() {
    if !has_tool("chromium") {
        return;
    }
    let server = start();
    let mut other = join(&server);
    let mut browser = Browser::open(&server.address);
    assert_eq!(lines(&mut browser, 1), json!(["guest 2 joined"]));
    assert_eq!(read_json(&mut other)["text"], "guest 2 joined");

    browser.evaluate("input.focus()");
    browser.call("Input.insertText", json!({ "text": "h\u{e9}llo" }));
    browser.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": "Enter", "text": "\r" }));
    assert_eq!(read_json(&mut other), json!({ "from": "guest 2", "text": "h\u{e9}llo" }));

    let markup = "<i>not italic</i> &amp; <img src=x>";
    other.send(Message::text(markup)).unwrap();
    assert_eq!(lines(&mut browser, 3)[2], format!("guest 1{markup}"));
    assert_eq!(browser.evaluate("log.querySelectorAll('i, img').length"), 0);

    server.signal("TERM");
    assert!(lines(&mut browser, 4)[3].as_str().unwrap().starts_with("Disconnected"));
}
