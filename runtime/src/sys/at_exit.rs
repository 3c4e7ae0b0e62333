//! A last word when the process exits without unwinding.

/// Has `std::process::exit` and the return from `main` call `last_word`. Returns whether they will.
pub(crate) fn register(last_word: extern "C" fn()) -> bool {
    // SAFETY: `last_word` is a safe function that lives as long as the process, and cannot unwind.
    unsafe { libc::atexit(last_word) == 0 }
}
