//! Lets lib/trace.js tell the timeline about the script's calls and the engine's jobs. None of this
//! decides any order, and it does nothing unless a page is wanted.

use std::cell::Cell;
use std::rc::Rc;

use phaseloop::diagnostics::{CallSite, EngineMicrotask, mark};
use rquickjs::function::Func;
use rquickjs::promise::PromiseHookType;
use rquickjs::{CatchResultExt, Ctx, Function, Object, Result, Runtime, Value};

use crate::engine::{Script, call_export};

thread_local! {
    /// The job that has just run only said which job comes next.
    static WAS_ANNOUNCEMENT: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn add<'js>(host: &Object<'js>, script: &Script) -> Result<()> {
    let file = script.name();
    let site = Rc::new(move |name: String, line: Option<u32>| {
        line.into_iter().fold(CallSite::new(&name), |site, line| site.at(&file, line))
    });
    let same_site = site.clone();
    let at = move |name, line, action: Function<'js>| site(name, line).enter(|| action.call::<_, Value<'js>>(()));
    let new_job = move |ctx: Ctx<'js>, name, line| {
        let job = Rc::new(Cell::new(Some(same_site(name, line).enter(EngineMicrotask::new))));
        let (object, same_job) = (Object::new(ctx)?, job.clone());
        object.set("queued", Func::from(move || job.set(job.take().inspect(EngineMicrotask::note_queued))))?;
        object
            .set("running", Func::from(move || same_job.take().into_iter().for_each(EngineMicrotask::note_running)))?;
        Result::Ok(object)
    };
    host.set("at", Func::from(at))?;
    host.set("newJob", Func::from(new_job))?;
    host.set("announce", Func::from(|| WAS_ANNOUNCEMENT.set(true)))?;
    host.set("mark", Func::from(|text: String| mark(text)))
}

pub(crate) fn watch_promises(runtime: &Runtime) {
    runtime.set_promise_hook(Some(Box::new(|ctx, change, promise, _| {
        let listener = match change {
            PromiseHookType::Init => "promiseMade",
            PromiseHookType::Before => "promiseAdopts",
            PromiseHookType::Resolve => "promiseFulfilled",
            PromiseHookType::After => return,
        };
        // It fails only when the stack is full or the script has halted, and the engine expects no error here.
        let _ = call_export::<(), _>(&ctx, listener, (promise,)).catch(&ctx);
    })));
}

/// Whether the job that has just run was one of lib/trace.js's own, which is no microtask of the script's.
pub(crate) fn was_announcement() -> bool {
    WAS_ANNOUNCEMENT.take()
}

/// Gives the running callback a name on the timeline.
pub(crate) fn name_running(name: &str) {
    CallSite::new(name).enter(EngineMicrotask::new).note_running();
}
