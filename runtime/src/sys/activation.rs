//! Descriptors that a supervisor passed to this process.
