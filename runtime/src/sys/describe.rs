//! Says in words what a descriptor is.
