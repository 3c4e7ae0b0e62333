//! Headless Chromium, driven over its DevTools protocol.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use async_tungstenite::tungstenite::client::IntoClientRequest;
use async_tungstenite::tungstenite::{self, Message, WebSocket};
use serde_json::{Value, json};

pub(crate) type Socket = WebSocket<TcpStream>;

/// A blocking WebSocket client.
pub(crate) fn connect(request: impl IntoClientRequest) -> Result<Socket, String> {
    let request = request.into_client_request().unwrap();
    let stream = TcpStream::connect(request.uri().authority().unwrap().as_str()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    stream.set_nodelay(true).unwrap();
    tungstenite::client(request, stream).map(|(socket, _)| socket).map_err(|error| error.to_string())
}

pub(crate) fn read_json(socket: &mut Socket) -> Value {
    serde_json::from_str(socket.read().unwrap().to_text().unwrap()).unwrap()
}

struct Process {
    child: Child,
    /// It ends when the browser and all its helpers have.
    log: std::io::Lines<BufReader<std::process::ChildStderr>>,
    _profile: tempfile::TempDir,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        self.log.by_ref().map_while(Result::ok).for_each(drop);
    }
}

pub(crate) struct Browser {
    devtools: Socket,
    /// That of the open tab.
    session: Option<Value>,
    /// The navigations that have finished.
    loads: Vec<Value>,
    _process: Process,
}

impl Browser {
    /// Returns once the page has loaded.
    pub(crate) fn open(url: &str) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        let mut child = Command::new("chromium")
            .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"])
            .args(["--disable-background-networking", "--disable-component-update", "--remote-debugging-port=0"])
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .args(is_root.then_some("--no-sandbox"))
            .arg("about:blank")
            .env("TMPDIR", profile.path())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut process = Process { child, log, _profile: profile };
        let address = process.log.find_map(|line| Some(line.ok()?.strip_prefix("DevTools listening on ")?.to_owned()));
        let devtools = connect(address.expect("Chromium did not start")).unwrap();

        let mut browser = Self { devtools, session: None, loads: Vec::new(), _process: process };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({ "targetId": tab, "flatten": true }));
        browser.session = Some(attached["sessionId"].take());
        browser.call("Page.enable", json!({}));
        browser.call("Page.setLifecycleEventsEnabled", json!({ "enabled": true }));
        let navigation = browser.call("Page.navigate", json!({ "url": url }))["loaderId"].take();
        while !browser.loads.contains(&navigation) {
            browser.read();
        }
        browser
    }

    fn read(&mut self) -> Value {
        let message = read_json(&mut self.devtools);
        if message["method"] == "Page.lifecycleEvent" && message["params"]["name"] == "load" {
            self.loads.push(message["params"]["loaderId"].clone());
        }
        message
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.devtools.send(Message::text(request.to_string())).unwrap();
        let mut answer = std::iter::repeat_with(|| self.read()).find(|message| message["id"] == 1).unwrap();
        assert!(answer["error"].is_null() && answer["result"]["exceptionDetails"].is_null(), "{method}: {answer}");
        answer["result"].take()
    }

    /// The value of a script, after any promise that it gives has settled.
    pub(crate) fn evaluate(&mut self, script: &str) -> Value {
        let params = json!({ "expression": script, "awaitPromise": true, "returnByValue": true });
        self.call("Runtime.evaluate", params)["result"]["value"].take()
    }
}
