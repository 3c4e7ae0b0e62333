//! The ways in which a file can be opened.

use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::panic::Location;
use std::path::{Path, PathBuf};

use super::File;
use super::descriptor::Descriptor;
use super::lane::opening;
use crate::event_loop::pool::JobKind;
use crate::event_loop::work::Site;

/// How to open a [`File`], with the options of [`std::fs::OpenOptions`].
///
/// ```
/// use futures::AsyncWriteExt;
/// use phaseloop::fs::OpenOptions;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("log");
/// phaseloop::block_on(async {
///     let mut log = OpenOptions::new().append(true).create(true).mode(0o600).open(&path).await?;
///     log.write_all(b"started\n").await
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct OpenOptions {
    options: std::fs::OpenOptions,
    read: bool,
    write: bool,
    append: bool,
    /// It may have flags that are not known here.
    is_custom: bool,
}

impl OpenOptions {
    /// Every option off.
    pub fn new() -> Self {
        Self { options: std::fs::OpenOptions::new(), read: false, write: false, append: false, is_custom: false }
    }

    /// Allows reads.
    pub fn read(&mut self, read: bool) -> &mut Self {
        self.read = read;
        self.options.read(read);
        self
    }

    /// Allows writes.
    pub fn write(&mut self, write: bool) -> &mut Self {
        self.write = write;
        self.options.write(write);
        self
    }

    /// Allows writes, and puts each at the end of the file.
    pub fn append(&mut self, append: bool) -> &mut Self {
        self.append = append;
        self.options.append(append);
        self
    }

    /// Empties a file that exists. It needs [`write`](Self::write).
    pub fn truncate(&mut self, truncate: bool) -> &mut Self {
        self.options.truncate(truncate);
        self
    }

    /// Creates the file if it is missing. It needs [`write`](Self::write) or [`append`](Self::append).
    pub fn create(&mut self, create: bool) -> &mut Self {
        self.options.create(create);
        self
    }

    /// Creates the file, and fails if the path exists.
    pub fn create_new(&mut self, create_new: bool) -> &mut Self {
        self.options.create_new(create_new);
        self
    }

    /// The permissions of a file that is created, before the umask. The default is `0o666`.
    pub fn mode(&mut self, mode: u32) -> &mut Self {
        self.options.mode(mode);
        self
    }

    /// Further flags for `open(2)`. With any, all reads go through the pool.
    pub fn custom_flags(&mut self, flags: i32) -> &mut Self {
        self.is_custom |= flags != 0;
        self.options.custom_flags(flags);
        self
    }

    /// Opens the file at `path`. Opening a FIFO waits for its other end.
    #[track_caller]
    pub fn open<P: AsRef<Path>>(&self, path: P) -> impl Future<Output = io::Result<File>> + Send + use<P> {
        self.clone().open_for(path.as_ref().to_owned(), Location::caller())
    }

    pub(super) fn open_for(self, path: PathBuf, site: Site) -> impl Future<Output = io::Result<File>> + Send {
        let kind = if self.write || self.append || self.is_custom { JobKind::FileWrite } else { JobKind::FileRead };
        opening(kind, site, path, move |path| {
            Ok(File::new(Descriptor::inspect(self.options.open(path)?, self.read && !self.is_custom), site))
        })
    }
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// All reads of a file that is opened with these go through the pool.
impl From<std::fs::OpenOptions> for OpenOptions {
    fn from(options: std::fs::OpenOptions) -> Self {
        Self { options, is_custom: true, ..Self::new() }
    }
}
