//! The demos of a browser's events and frames. These work under every profile.

use super::Demo;
use crate::programs;

pub(super) const DEMOS: &[Demo] = &[
    Demo {
        name: "click",
        title: "a real click has microtasks between its listeners",
        story: "A button has two listeners, each of which queues a promise reaction. The loop delivers a click.",
        program: programs::click,
        reasons: &[
            ("listener1", "The loop calls each listener as a callback of its own."),
            ("microtask1", "Nothing is left on the stack, so a checkpoint follows."),
            ("listener2", "The loop goes on to the next listener."),
            ("microtask2", "That one has a checkpoint too."),
        ],
        exceptions: &[],
        race: None,
    },
    Demo {
        name: "click-from-code",
        title: "button.click() runs all its listeners before any microtask",
        story: "A button has two listeners, each of which queues a promise reaction. The script clicks it.",
        program: programs::click_from_code,
        reasons: &[
            ("listener1", "The script calls the listeners, like any function."),
            ("listener2", "The script is still running, so there is no checkpoint."),
            ("microtask1", "The checkpoint comes when the script has ended."),
            ("microtask2", "Microtasks run in the order they were queued."),
        ],
        exceptions: &[],
        race: None,
    },
    Demo {
        name: "paint",
        title: "three changes make one paint",
        story: "The script turns the page red, then yellow, then blue.",
        program: programs::paint,
        reasons: &[
            ("set red", "A change only asks for a paint."),
            ("set yellow", "Nothing is painted while the script runs."),
            ("set blue", "One paint has already been asked for."),
            ("paint blue", "The next frame paints what it finds."),
        ],
        exceptions: &[],
        race: None,
    },
    Demo {
        name: "paint-promise",
        title: "microtasks run before the paint",
        story: "The script turns the page red, and a promise reaction turns it yellow.",
        program: programs::paint_promise,
        reasons: &[
            ("1", "The script has turned the page red."),
            ("3", "The script runs to its end before any reaction."),
            ("2", "The checkpoint comes before any frame can."),
            ("paint yellow", "So red is never seen."),
        ],
        exceptions: &[],
        race: None,
    },
    Demo {
        name: "paint-timer",
        title: "a paint follows the clock, not each task",
        story: "The script turns the page red, and a timeout of zero turns it yellow.",
        program: programs::paint_timer,
        reasons: &[
            ("set red", "The change asks for a frame, which is up to 17 ms away."),
            ("paint red", "This time, a frame fell due before the timer ran."),
            ("set yellow", "A timer does not wait for a paint."),
            ("paint yellow", "A frame paints the latest colour."),
        ],
        exceptions: &[],
        race: Some("A browser races here: red is seen only in the rare run where a frame falls between the two."),
    },
];
