//! The methods that every public wrapper of a [`Source`](super::Source) has.

/// Gives a type its ref, its `close_then` and its descriptor. `$source` is the path to the field.
macro_rules! handle_methods {
    ($handle:ident $(<$inner:ident>)?, $($source:ident).+) => {
        impl$(<$inner: std::os::fd::AsFd>)? $handle$(<$inner>)? {
            /// Lets it hold the loop alive while something waits on it, which is the default.
            pub fn ref_(&self) {
                self.$($source).+.set_ref(true);
            }

            /// Stops it from holding the loop alive. A spawned task that waits on it still does,
            /// unless that task is [unref'd](crate::JoinHandle::unref) too.
            pub fn unref(&self) {
                self.$($source).+.set_ref(false);
            }

            /// Whether it holds the loop alive while something waits on it.
            pub fn has_ref(&self) -> bool {
                self.$($source).+.has_ref()
            }

            /// Closes it now, and runs `callback` in the close phase, where the newest goes first.
            ///
            /// # Panics
            ///
            /// Outside a runtime.
            #[track_caller]
            pub fn close_then(self, callback: impl FnOnce() + 'static) {
                self.$($source).+.close_then(callback);
            }
        }

        impl$(<$inner: std::os::fd::AsFd>)? std::os::fd::AsFd for $handle$(<$inner>)? {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                std::os::fd::AsFd::as_fd(self.$($source).+.get_ref())
            }
        }

        impl$(<$inner: std::os::fd::AsFd>)? std::os::fd::AsRawFd for $handle$(<$inner>)? {
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                std::os::fd::AsRawFd::as_raw_fd(&std::os::fd::AsFd::as_fd(self))
            }
        }
    };
}

pub(crate) use handle_methods;
