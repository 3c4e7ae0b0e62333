//! Whether the page can be read: on a phone, and by contrast.

use std::time::Duration;

use phaseloop::diagnostics::{TimelinePage, mark};
use phaseloop::task::spawn_named;
use phaseloop::{before_exit, frames, hooks, next_tick, set_immediate, set_timeout, spawn_blocking};
use serde_json::json;

use crate::navigation::busy_loop;
use crate::{open, record};

/// It has every colour, and words too long for a phone.
fn crowded_page() -> TimelinePage {
    let first = line!() + 2;
    let recording = record(|| {
        hooks::on_prepare(|| ());
        before_exit(|| mark("x".repeat(300)));
        frames::request_animation_frame(|_| _ = frames::request_idle_callback(|_| mark("idle")));
        (0..6).for_each(|_| _ = set_immediate(|| next_tick(|| mark("tick"))));
        set_timeout(Duration::from_millis(5), || ());
        phaseloop::net::TcpListener::bind("127.0.0.1:0").unwrap().close_then(|| ());
        spawn_named("GET /a".repeat(30).replace(' ', "_"), spawn_blocking(|| ()));
    });
    let mut page = TimelinePage::new("A".repeat(60));
    page.add("every colour", "Some words.", recording).variant("Node");
    page.source(file!(), first, format!("{}\n", "word".repeat(40)).repeat(7));
    page.add("busy", "", busy_loop());
    page
}

/// Runs `check()` at every step of the first recording, and in the other with its summary and a task's life.
const EVERYWHERE: &str = "
    const faults = new Set();
    const look = () => void check().forEach(fault => faults.add(fault));
    walk(look);
    press(']');
    look();
    click('#top-tasks button');
    look();
    return [...faults];";

const TEXTS: &str = "
    const shownTexts = () => {
        const [walker, nodes] = [document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), []];
        while (walker.nextNode()) nodes.push(walker.currentNode);
        return nodes.filter(node => node.data.trim() && node.parentElement.checkVisibility());
    };";

#[test]
fn on_a_phone_nothing_overflows_no_heading_breaks_and_the_controls_stay_with_the_queues() {
    let Some(window) = open(&crowded_page(), 390) else { return };
    let check = r"
        const rowsOf = (node, start, end) => {
            const range = new Range();
            range.setStart(node, start), range.setEnd(node, end);
            return range.getClientRects().length;
        };
        const check = () => {
            const faults = innerWidth > 390 || document.documentElement.scrollWidth > 390 ? ['the page is too wide'] : [];
            for (const node of shownTexts()) {
                if (parseFloat(getComputedStyle(node.parentElement).fontSize) < 12) faults.push(`small: ${node.data}`);
                if (!node.parentElement.closest('h2, h3, .queue > b, #source i, .buttons')) continue;
                for (const { 0: word, index } of node.data.matchAll(/\b\w{1,30}\b/g)) {
                    if (rowsOf(node, index, index + word.length) > 1) faults.push(`broken: ${word}`);
                }
            }
            for (const line of document.querySelectorAll('.chip small, #source i')) {
                if (line.scrollWidth > line.clientWidth) faults.push(`cut off: ${line.textContent}`);
            }
            find('#work').scrollIntoView({ block: 'end' });
            const [player, queues] = ['#player', '#queues'].map(it => find(it).getBoundingClientRect());
            if (!isInView('#player') || !isInView('#queues') || player.bottom > queues.top) faults.push(`apart: ${text('#position')}`);
            return faults;
        };";
    assert_eq!(window.run(&[TEXTS, check, EVERYWHERE].concat()), json!([]));
}

#[test]
fn all_text_has_a_contrast_of_at_least_4_5_to_1() {
    let Some(window) = open(&crowded_page(), 1280) else { return };
    let check = "
        const pen = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
        /** The luminance of colours that are painted over one another. */
        const luminance = layers => {
            for (pen.fillStyle of ['white', ...layers]) pen.fillRect(0, 0, 1, 1);
            const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map(byte => byte / 255)
                .map(part => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
            return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
        };
        const isFaint = (layers, ink) => {
            const [dark, light] = [luminance(layers), luminance([...layers, ink])].sort((a, b) => a - b);
            return (light + 0.05) / (dark + 0.05) < 4.5;
        };
        const layersOf = element => {
            if (!element) return [];
            const { backgroundColor, backgroundImage } = getComputedStyle(element);
            return [...layersOf(element.parentElement), backgroundColor, ...backgroundImage.match(/rgb\\(.*?\\)/) ?? []];
        };
        // A label on the axis is checked against the pixel that it is about to be drawn on.
        const onAxis = [], { fillText } = CanvasRenderingContext2D.prototype;
        CanvasRenderingContext2D.prototype.fillText = function (label, x, y) {
            const [red, green, blue, alpha] = this.getImageData(x + 1, y, 1, 1).data;
            if (isFaint([`rgba(${[red, green, blue, alpha / 255]})`], this.fillStyle)) onAxis.push(`on the axis: ${label}`);
            fillText.call(this, label, x, y);
        };
        const check = () => shownTexts()
            .filter(({ parentElement }) => isFaint(layersOf(parentElement), getComputedStyle(parentElement).color))
            .map(node => node.data).concat(onAxis);";
    assert_eq!(window.run(&[TEXTS, check, EVERYWHERE].concat()), json!([]));
}
