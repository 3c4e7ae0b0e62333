//! Runs a function when the process exits, even without unwinding.

/// Has `std::process::exit` and the return from `main` call `hook`. Returns whether they will.
pub(crate) fn register(hook: extern "C" fn()) -> bool {
    // SAFETY: `hook` is a safe function that lives as long as the process, and cannot unwind.
    unsafe { libc::atexit(hook) == 0 }
}
