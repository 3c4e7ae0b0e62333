//! The diagnostics that `PHASELOOP_DIAGNOSTICS` switches on.

mod autosave;
mod request;

use std::io;
use std::rc::Rc;

use super::{Timeline, invalid};
use crate::event_loop::observer::Observer;
use autosave::Autosave;
use request::Request;

const VARIABLE: &str = "PHASELOOP_DIAGNOSTICS";

pub(super) fn start() -> io::Result<Vec<Rc<dyn Observer>>> {
    let mut observers = Vec::new();
    let Some(value) = std::env::var_os(VARIABLE) else { return Ok(observers) };
    let request = Request::parse(&value).map_err(|problem| {
        invalid(format!("{VARIABLE}={value:?}: {problem} (an example: watchdog=50ms,timeline=run.html)"))
    })?;
    observers.extend(request.watchdog.map(super::Watchdog::start).transpose()?);
    if let Some((path, format)) = request.timeline {
        let timeline = Timeline::new();
        observers.push(timeline.attach()?);
        let autosave = Autosave::start(timeline, &path, format).map_err(|error| {
            io::Error::new(error.kind(), format!("{VARIABLE}: cannot write the timeline to {path:?}: {error}"))
        })?;
        observers.push(Rc::new(autosave));
    }
    Ok(observers)
}
