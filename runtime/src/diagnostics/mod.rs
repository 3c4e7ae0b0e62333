//! See inside the loop.

use std::io;
use std::rc::Rc;

use crate::observer::Observer;

/// Which diagnostics a runtime has.
#[derive(Default)]
pub struct Diagnostics {}

impl Diagnostics {
    pub(crate) fn start(self) -> io::Result<Option<Rc<dyn Observer>>> {
        Ok(None)
    }
}
