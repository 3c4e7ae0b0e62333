//! The C library's allocator.

/// Gives the heap's free pages back to the OS. glibc does that by itself only for those at the top of the heap,
/// which one live block can pin. Other allocators need no asking.
pub(crate) fn release_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu", not(phaseloop_portable)))]
    // SAFETY: it takes no pointer, takes the allocator's locks itself, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
