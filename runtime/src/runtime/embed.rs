//! Lets another loop drive this one.
