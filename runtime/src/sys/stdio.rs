//! The standard descriptors.
