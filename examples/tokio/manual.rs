//! Makes doctests of the snippets of "Moving from tokio". This package has the crates that they use.

#[cfg(doctest)]
#[doc = include_str!("../../docs/tokio.md")]
mod tokio {}
