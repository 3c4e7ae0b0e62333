//! The timeline's page, in a real browser.

mod support;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::time::Duration;

use phaseloop::diagnostics::{Diagnostics, Recording, Timeline, TimelinePage, mark, mark_with_note};
use phaseloop::{Runtime, next_tick, set_immediate, set_timeout};
use serde_json::{Value, json};
use support::has_tool;

const CHROMIUM_FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                              --disable-component-update --disable-sync --window-size=1280,900 --dump-dom";

/// What a script can do and see. It goes through the page's elements, as a person does.
const HANDS: &str = r#"
    const errors = [];
    addEventListener('error', event => errors.push(event.message));
    const press = key => document.body.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }));
    const click = selector => document.querySelector(selector).click();
    const texts = selector => [...document.querySelectorAll(selector)].map(element => element.textContent);
    const text = selector => texts(selector).join(' ');
    const queued = name => text(`[data-queue="${name}"] .chip span`);
    const printed = () => texts('#output li > span');
"#;

fn record(main: impl FnOnce()) -> Recording {
    let timeline = Timeline::new();
    let builder = Runtime::builder().virtual_time(true).diagnostics(Diagnostics::new().timeline(&timeline));
    builder.build().unwrap().run(main);
    timeline.recording()
}

/// Opens the page, runs `script` in it as the body of a function, and gives what that returns.
fn browse(page: &TimelinePage, script: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut html) = (folder.path().join("page.html"), Vec::new());
    page.write(&mut html).unwrap();
    let driver = format!(
        "<script>{{ {HANDS} let result; try {{ result = (() => {{ {script} }})(); }} catch (e) {{ errors.push(e.stack); }}
         const answer = new TextEncoder().encode(JSON.stringify({{ result, errors }}));
         document.body.textContent = `ANSWER[${{answer}}]ANSWER`; }}</script>"
    );
    fs::write(&path, [html, driver.into()].concat()).unwrap();
    let mut chromium = Command::new("chromium");
    chromium
        .args(CHROMIUM_FLAGS.split_whitespace())
        .arg(format!("--user-data-dir={}/profile", folder.path().display()));
    if folder.path().metadata().unwrap().uid() == 0 {
        chromium.arg("--no-sandbox");
    }
    let output = chromium.arg(path).output().unwrap();
    let dom = String::from_utf8(output.stdout).unwrap();
    let bytes = dom.split("ANSWER").nth(1).unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let mut answer: Value = serde_json::from_slice(&serde_json::from_str::<Vec<u8>>(bytes).unwrap()).unwrap();
    assert_eq!(answer["errors"], json!([]));
    answer["result"].take()
}

#[test]
fn stepping_lights_the_phases_and_fills_and_drains_the_queues() {
    if !has_tool("chromium") {
        return;
    }
    let callbacks = record(|| {
        set_immediate(|| {
            set_timeout(Duration::ZERO, || mark("timeout"));
            next_tick(|| mark("tick"));
        });
    });
    let task = record(|| drop(phaseloop::task::spawn_named("nap", phaseloop::time::sleep(Duration::from_secs(1)))));
    let script = "
        const walk = advance => {
            const seen = [];
            for (let position; position !== text('#position'); advance()) {
                position = text('#position');
                const scene = [text('.phase.lit'), ...['running', 'tick', 'microtask', 'immediate', 'timer'].map(queued)];
                if (seen.at(-1) !== scene.join('|')) seen.push(scene.join('|'));
            }
            return seen;
        };
        const byKey = walk(() => press('ArrowRight'));
        const output = printed();
        ['ArrowLeft', 'ArrowLeft', 'c'].forEach(press);
        const cause = text('#narration');
        click('#first');
        const outputAtStart = printed();
        click('#tabs button:last-child');
        return { byKey, output, cause, outputAtStart, byButton: walk(() => click('#next')) };";
    let seen = browse(TimelinePage::new("Two").add("callbacks", "", callbacks).add("task", "", task), script);
    let expected = json!({
        "byKey": [
            "main|||||", "main|main||||", "main|main|||set_immediate|", "poll||||set_immediate|",
            "check||||set_immediate|", "check|set_immediate||||", "check|set_immediate||||set_timeout",
            "check|set_immediate|next_tick|||set_timeout", "check|next_tick||||set_timeout", "poll|||||set_timeout",
            "timers|||||set_timeout", "timers|set_timeout||||", "|||||",
        ],
        "output": ["tick", "timeout"],
        "cause": "set_immediate runs, from the immediate queue.",
        "outputAtStart": [],
        "byButton": [
            "main|||||", "main|main||||", "main|main||task “nap”||", "main|task “nap”||||",
            "main|task “nap”||||task “nap”", "poll|||||task “nap”", "timers|||||task “nap”", "timers|||task “nap”||",
            "timers|task “nap”||||", "|||||",
        ],
    });
    assert_eq!(seen, expected);
}

#[test]
fn the_left_button_picks_a_step_a_drag_moves_the_axis_and_the_wheel_zooms_it() {
    if !has_tool("chromium") {
        return;
    }
    let recording = record(|| (0..10).for_each(|number| _ = set_immediate(move || mark(number))));
    let script = "
        const strip = document.querySelector('#axis'), box = strip.getBoundingClientRect();
        const at = share => ({ clientX: box.x + box.width * share, clientY: box.y + 60, pointerId: 1 });
        const send = (type, share, button) => strip.dispatchEvent(new PointerEvent(type, { ...at(share), button }));
        const step = () => Number(text('#position').split(' ')[1]);
        const pick = (share, button = 0) => (['pointerdown', 'pointerup'].forEach(it => send(it, share, button)), step());
        const picks = [pick(0.99), pick(0.5), pick(0.9, 2), pick(0.01), pick(0.8)];
        strip.dispatchEvent(new WheelEvent('wheel', { ...at(0.5), deltaY: -400 }));
        const zoomed = pick(0.8);
        send('pointerdown', 0.6, 0), send('pointermove', 0.4), send('pointerup', 0.4, 0);
        return [...picks, zoomed, step(), pick(0.8)];";
    let seen = browse(TimelinePage::new("Mouse").add("ten", "", recording), script);
    let [last, middle, right_button, row_title, whole, zoomed, after_drag, moved]: [u32; 8] =
        serde_json::from_value(seen.clone()).unwrap();
    assert!(1 < middle && middle < whole && whole < last, "{seen}");
    assert_eq!((right_button, row_title, after_drag), (middle, middle, zoomed));
    assert!(middle < zoomed && zoomed < whole && zoomed < moved, "{seen}");
}

#[test]
fn names_from_the_program_stay_text() {
    if !has_tool("chromium") {
        return;
    }
    const NAME: &str = "</script><!--<script><i id=made>&amp; \"'\\ ${1} \u{2028} <!-- style -->";
    let recording = record(|| drop(phaseloop::task::spawn_named(NAME, async { mark_with_note(NAME, NAME) })));
    let script = "
        ['End', 'ArrowLeft'].forEach(press);
        const shown = ['#title', '#tabs', '#description', '#detail', '#output li > span'].map(text);
        return [shown, queued('running'), document.getElementById('made')];";
    let seen = browse(TimelinePage::new(NAME).add(NAME, NAME, recording), script);
    assert_eq!(seen, json!([[NAME, NAME, NAME, NAME, NAME], format!("task “{NAME}”"), null]));
}

#[test]
fn a_full_buffer_and_an_empty_one_can_be_browsed() {
    if !has_tool("chromium") {
        return;
    }
    let full = record(|| (0..51_000).for_each(|number| _ = set_immediate(move || mark(number))));
    assert_eq!((full.events().len(), full.dropped()), (100_000, 2004));
    let script = "
        const notice = text('#notice'), crowd = text('[data-queue=immediate] .more');
        const keys = ['ArrowDown', '+', '+', 't', '-', '0', 'ArrowUp', 't', 'p', 'p', 'End'];
        keys.forEach(press);
        const last = printed().at(-1), isSmall = document.querySelectorAll('*').length < 1000;
        [']', ...keys].forEach(press);
        return [notice, crowd, last, isSmall, text('#position')];";
    let seen =
        browse(TimelinePage::new("Big").add("full", "", full).add("empty", "", Timeline::new().recording()), script);
    let notice = "The buffer was full: 2,004 events were dropped, the oldest first.";
    assert_eq!(seen, json!([notice, "+49995", "50999", true, "step 1 of 1"]));
}
