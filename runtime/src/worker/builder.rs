//! The choices that are made before a worker starts.

use std::panic::Location;
use std::{fmt, io, thread};

use super::Worker;
use crate::event_loop::work::Site;

pub(super) type Configure = Box<dyn FnOnce(crate::Builder) -> crate::Builder + Send>;

/// Runs `main` on a new thread with a loop of its own, and then that loop until nothing is alive.
///
/// The closure moves to the thread, but its future need not be `Send`. The [module](super) has an
/// example.
///
/// # Errors
///
/// If the OS refuses a thread.
///
/// # Panics
///
/// Outside a runtime.
#[track_caller]
pub fn spawn<T: Send + 'static>(main: impl AsyncFnOnce() -> T + Send + 'static) -> io::Result<Worker<T>> {
    Builder::new().spawn(main)
}

/// Configures a [`Worker`].
///
/// ```
/// use phaseloop::{Profile, worker};
///
/// phaseloop::block_on(async {
///     let builder = worker::Builder::new().name("physics").runtime(|runtime| runtime.profile(Profile::Browser));
///     let worker = builder.spawn(async || std::thread::current().name().map(String::from))?;
///     assert_eq!(worker.await?.as_deref(), Some("physics"));
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[must_use = "a builder does nothing until `spawn` is called"]
pub struct Builder {
    name: String,
    thread: thread::Builder,
    configure: Configure,
}

impl Default for Builder {
    fn default() -> Self {
        Self { name: "worker".into(), thread: thread::Builder::new(), configure: Box::new(|runtime| runtime) }
    }
}

impl Builder {
    /// Creates a builder with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the name of the worker's thread, which diagnostics show too. The default is `worker`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Sets the size of the worker's stack, in bytes. The default is std's.
    pub fn stack_size(mut self, size: usize) -> Self {
        self.thread = self.thread.stack_size(size);
        self
    }

    /// Configures the worker's runtime, which takes nothing over from its parent's. `configure` runs on the
    /// new thread.
    pub fn runtime(mut self, configure: impl FnOnce(crate::Builder) -> crate::Builder + Send + 'static) -> Self {
        self.configure = Box::new(configure);
        self
    }

    /// Starts a worker with these settings, as [`spawn`] does. A name with a NUL in it is an error.
    #[track_caller]
    pub fn spawn<T: Send + 'static>(self, main: impl AsyncFnOnce() -> T + Send + 'static) -> io::Result<Worker<T>> {
        self.spawn_at(Location::caller(), main)
    }

    /// Diagnostics give `site` as the origin of the worker's main task.
    #[track_caller]
    pub(crate) fn spawn_at<T: Send + 'static>(
        self,
        site: Site,
        main: impl AsyncFnOnce() -> T + Send + 'static,
    ) -> io::Result<Worker<T>> {
        if self.name.contains('\0') {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a worker's name cannot contain a NUL"));
        }
        Worker::start(&self.name, site, self.thread.name(self.name.clone()), self.configure, main)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("name", &self.name).finish_non_exhaustive()
    }
}
