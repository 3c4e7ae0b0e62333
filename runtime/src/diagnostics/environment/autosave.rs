//! Keeps a file up to date with a timeline.
//!
//! A server's usual end is a signal, and to catch that would change how the program behaves. So a
//! thread saves soon after each change, and whatever ends the process leaves a whole file behind.

use std::cell::Cell;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, select};

use super::request::Format;
use crate::diagnostics::{Timeline, TimelinePage};
use crate::event_loop::observer::Observer;
use crate::event_loop::work::discard;
use crate::sys;
use crate::sys::log;
use crate::util::sync::Lock;

const LEAST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Between those two, the thread rests this many times as long as its last save took.
const REST_FACTOR: u32 = 5;

/// For `process::exit`, which drops no runtime.
static OPEN: Mutex<Vec<Weak<Target>>> = Mutex::new(Vec::new());

extern "C" fn finish_all() {
    OPEN.locked().iter().filter_map(Weak::upgrade).for_each(|target| target.save(true));
}

struct Target {
    timeline: Timeline,
    path: PathBuf,
    format: Format,
    /// Locked for the length of a save.
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    finished: bool,
    failing: bool,
}

impl Target {
    fn save(&self, is_last: bool) {
        let mut progress = self.progress.locked();
        if !progress.finished {
            let error = self.write(is_last).err();
            if let Some(error) = error.as_ref().filter(|_| !progress.failing) {
                log::print(format_args!("cannot write the timeline to {:?}: {error}", self.path));
            }
            *progress = Progress { finished: is_last, failing: error.is_some() };
        }
    }

    fn write(&self, is_last: bool) -> io::Result<()> {
        let mut recording = self.timeline.recording();
        recording.is_interim = !is_last;
        // Rendering is the slow part. A kill during it must not leave the draft behind.
        let mut content = Vec::new();
        match self.format {
            Format::ChromeTrace => recording.write_chrome_trace(&mut content)?,
            Format::Html => {
                let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
                let mut page = TimelinePage::new(program.file_name().unwrap_or_default().to_string_lossy());
                page.add(format!("process {}", std::process::id()), "", recording).write(&mut content)?;
            }
        }
        let mut draft = self.path.clone().into_os_string();
        draft.push(format!(".{}.part", std::process::id()));
        let saved = fs::write(&draft, &content).and_then(|()| fs::rename(&draft, &self.path));
        saved.inspect_err(|_| _ = fs::remove_file(&draft))
    }
}

pub(super) struct Autosave {
    /// Dropping the sender ends the thread.
    saver: Cell<Option<(Sender<()>, JoinHandle<()>)>>,
    target: Arc<Target>,
}

impl Autosave {
    pub(super) fn start(timeline: Timeline, wanted: &Path, format: Format) -> io::Result<Self> {
        let changes = timeline.changes();
        let path = claim(&std::path::absolute(wanted)?)?;
        let target = Arc::new(Target { timeline, path, format, progress: Mutex::default() });
        target.write(false)?;
        log::print(format_args!("recording a timeline in {}", target.path.display()));

        static REGISTER: Once = Once::new();
        REGISTER.call_once(|| _ = sys::at_exit::register(finish_all));
        let mut open = OPEN.locked();
        open.retain(|target| target.strong_count() > 0);
        open.push(Arc::downgrade(&target));

        let ((stop, stopped), shared) = (crossbeam_channel::bounded(0), target.clone());
        let thread = thread::Builder::new().name("phaseloop-save".into());
        let thread = thread.spawn(move || keep_saving(&shared, &changes, &stopped))?;
        Ok(Self { saver: Some((stop, thread)).into(), target })
    }
}

impl Observer for Autosave {
    fn closing(&self) {
        discard(self.saver.take().map(|(stop, thread)| {
            drop(stop);
            thread.join()
        }));
        self.target.save(true);
    }
}

/// Creates the first of `run.html`, `run.2.html` and so on that does not exist. Other runtimes,
/// child processes and earlier runs have all been given the same name.
fn claim(wanted: &Path) -> io::Result<PathBuf> {
    let ending = wanted.extension().unwrap_or_default().to_string_lossy();
    let (mut path, mut number) = (wanted.to_owned(), 1_u64);
    loop {
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            created => return created.map(|_| path),
        }
        path = wanted.with_extension(format!("{number}.{ending}"));
    }
}

fn keep_saving(target: &Target, changes: &Receiver<()>, stopped: &Receiver<()>) {
    let mut pause = LEAST_PAUSE;
    loop {
        select! {
            recv(changes) -> _ => {}
            recv(stopped) -> _ => return,
        }
        if stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
            return;
        }
        let began = Instant::now();
        target.save(false);
        pause = (began.elapsed() * REST_FACTOR).clamp(LEAST_PAUSE, LONGEST_PAUSE);
    }
}
