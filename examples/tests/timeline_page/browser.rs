//! Chromium, driven through its debugging pipe, so that keys, clicks and Back are the browser's own.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update \
                     --disable-sync --disable-smooth-scrolling --remote-debugging-pipe";

/// What a test's script can do and see. It goes through the page's elements, as a person does.
const HELPERS: &str = r#"
    const errors = [];
    addEventListener('error', event => errors.push(event.message));
    const find = selector => document.querySelector(selector);
    const press = key => document.body.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }));
    const click = selector => find(selector).click();
    const texts = selector => [...document.querySelectorAll(selector)].map(element => element.textContent);
    const text = selector => texts(selector).join(' ');
    const queued = name => text(`[data-queue="${name}"] .chip span`);
    const printed = () => texts('#output li > span');
    const until = async test => { while (!test()) await new Promise(resolve => setTimeout(resolve, 5)); };
    const goBack = () => new Promise(resolve => (addEventListener('popstate', resolve, { once: true }), history.back()));
    const isInView = selector => {
        const { top, bottom, height } = find(selector).getBoundingClientRect();
        return height > 0 && top > -1 && bottom < innerHeight + 1;
    };
    /** What `look` sees at each step from here on, without repeats. */
    const walk = (look, advance = () => press('ArrowRight')) => {
        const seen = [];
        for (let position; position !== text('#position'); advance()) {
            position = text('#position');
            if (seen.at(-1) !== look()) seen.push(look());
        }
        return seen;
    };
"#;

struct Browser {
    child: Child,
    answers: BufReader<ChildStdout>,
    last_id: u64,
    _profile: TempDir,
}

impl Browser {
    /// Tests that run at the same time share one.
    fn shared() -> Arc<Mutex<Self>> {
        static RUNNING: Mutex<Weak<Mutex<Browser>>> = Mutex::new(Weak::new());
        let mut running = locked(&RUNNING);
        let browser = running.upgrade().unwrap_or_else(|| Arc::new(Mutex::new(Self::start())));
        *running = Arc::downgrade(&browser);
        browser
    }

    fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", "exec chromium \"$@\" 3<&0 4>&1 </dev/null >/dev/null 2>&1", "sh"]);
        command.args(FLAGS.split_whitespace()).arg("--host-resolver-rules=MAP * ~NOTFOUND");
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        command.args((profile.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()), child, last_id: 0, _profile: profile }
    }

    fn send(&mut self, mut message: Value) -> u64 {
        self.last_id += 1;
        message["id"] = self.last_id.into();
        write!(self.child.stdin.as_ref().unwrap(), "{message}\0").unwrap();
        self.last_id
    }

    fn wait_for(&mut self, test: impl Fn(&Value) -> bool) -> Value {
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            let message = serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium has ended")).unwrap();
            if test(&message) {
                return message;
            }
        }
    }

    fn call(&mut self, message: Value) -> Value {
        let id = self.send(message);
        let mut answer = self.wait_for(|answer| answer["id"] == id);
        assert!(answer["error"].is_null(), "{answer}");
        answer["result"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It ends when its pipe does.
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A page in a window of its own.
pub(crate) struct Window {
    browser: Arc<Mutex<Browser>>,
    session: Value,
    _folder: TempDir,
}

impl Window {
    pub(crate) fn open(html: &[u8], width: u32, height: u32) -> Self {
        let (browser, folder) = (Browser::shared(), tempfile::tempdir().unwrap());
        let path = folder.path().join("page.html");
        std::fs::write(&path, html).unwrap();
        let call = |method, params| locked(&browser).call(json!({ "method": method, "params": params }));
        let target = call("Target.createTarget", json!({ "url": "about:blank", "newWindow": true }))["targetId"].take();
        let session = call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take();
        let window = Self { browser, session, _folder: folder };
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600 });
        window.call("Emulation.setDeviceMetricsOverride", screen);
        window.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        window.call("Page.enable", json!({}));
        window.call("Page.addScriptToEvaluateOnNewDocument", json!({ "source": HELPERS }));
        window.load("Page.navigate", json!({ "url": format!("file://{}", path.display()) }));
        window
    }

    pub(crate) fn reload(&self) {
        self.load("Page.reload", json!({}));
    }

    /// Runs `script` as the body of an async function, and gives what that returns.
    pub(crate) fn run(&self, script: &str) -> Value {
        let expression = format!("(async () => {{ {script} }})().then(result => ({{ result, errors }}))");
        let mut answer = self
            .call("Runtime.evaluate", json!({ "expression": expression, "awaitPromise": true, "returnByValue": true }));
        assert_eq!(answer["result"]["value"]["errors"], json!([]), "{answer}");
        answer["result"]["value"]["result"].take()
    }

    /// Presses a real key, which scrolls unless the page prevents that.
    pub(crate) fn press(&self, key: &str, code: u8) {
        for kind in ["rawKeyDown", "keyUp"] {
            self.call("Input.dispatchKeyEvent", json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code }));
        }
    }

    fn message(&self, method: &str, params: Value) -> Value {
        json!({ "method": method, "params": params, "sessionId": self.session })
    }

    fn call(&self, method: &str, params: Value) -> Value {
        locked(&self.browser).call(self.message(method, params))
    }

    fn load(&self, method: &str, params: Value) {
        let mut browser = locked(&self.browser);
        browser.send(self.message(method, params));
        browser.wait_for(|event| event["method"] == "Page.loadEventFired" && event["sessionId"] == self.session);
    }
}
