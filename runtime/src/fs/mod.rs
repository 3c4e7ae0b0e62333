//! Files. The calls run on the pool, and their results arrive in the poll phase.

mod file;
mod whole;

pub use file::File;
pub use whole::{read, read_file, write};
