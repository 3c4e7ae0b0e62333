//! Lookups and reads that are served from the kernel's caches or refused, and so never block.
//!
//! After a refusal the caller takes the pool, which also reports the real error.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

pub(crate) use platform::{is_local, read, read_new, status};

/// What the kernel has cached about a file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FileStatus {
    /// Names a mounted file system. It is not zero, and the kernel never uses it again.
    pub(crate) mount: u64,
    pub(crate) is_regular: bool,
    pub(crate) size: u64,
}

/// A file that has been looked up, but not opened: a real open could block on a server, or release
/// the writer of a FIFO.
pub(crate) struct Located {
    handle: File,
    pub(crate) status: FileStatus,
}

impl Located {
    pub(crate) fn new(path: &Path, follow_link: bool) -> io::Result<Self> {
        let handle = platform::locate(path, follow_link)?;
        Ok(Self { status: status(&handle).ok_or(io::ErrorKind::Unsupported)?, handle })
    }

    /// See [`is_local`].
    pub(crate) fn is_local(&self) -> bool {
        is_local(&self.handle)
    }

    /// It may block unless the mount is local.
    pub(crate) fn metadata(&self) -> io::Result<Metadata> {
        self.handle.metadata()
    }

    /// Opens this very file for reading, with `O_NONBLOCK`, wherever its name leads by now. It may
    /// block unless the mount is local.
    pub(crate) fn open(&self) -> Option<File> {
        self.status.is_regular.then(|| platform::reopen(&self.handle).ok())?
    }
}

/// Takes `O_NONBLOCK` off a file from [`Located::open`] that others will get to see.
pub(crate) fn set_blocking(file: &File) -> io::Result<()> {
    // SAFETY: the call takes only integers, and the descriptor is open.
    super::check(unsafe { libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(file), libc::F_SETFL, 0) }).map(drop)
}

#[cfg(all(target_os = "linux", not(phaseloop_portable)))]
mod platform {
    use std::ffi::CString;
    use std::fs::File;
    use std::os::fd::{AsRawFd, FromRawFd, RawFd};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;
    use std::{io, mem};

    use super::FileStatus;
    use crate::sys::check;

    /// Linux 6.8 and later. Asking for it also rules out the false end of file of 5.9 and 5.10.
    const STATX_MNT_ID_UNIQUE: u32 = 0x4000;

    const AT_CURSOR: libc::off_t = -1;

    /// Whether `file` is on a file system that has no server or daemon behind it. This call itself
    /// may block, so it belongs on the pool.
    pub(crate) fn is_local(file: &File) -> bool {
        // SAFETY: `statfs` is plain integers, for which zero is a value.
        let mut system: libc::statfs = unsafe { mem::zeroed() };
        // SAFETY: the pointer is to a whole `statfs` that outlives the call.
        let known = unsafe { libc::fstatfs(file.as_raw_fd(), &mut system) } == 0;
        let local = [libc::EXT4_SUPER_MAGIC, libc::XFS_SUPER_MAGIC, libc::BTRFS_SUPER_MAGIC, libc::F2FS_SUPER_MAGIC];
        known && local.contains(&(system.f_type as _))
    }

    pub(crate) fn status(file: &File) -> Option<FileStatus> {
        let wanted = libc::STATX_TYPE | libc::STATX_SIZE | STATX_MNT_ID_UNIQUE;
        let flags = libc::AT_EMPTY_PATH | libc::AT_STATX_DONT_SYNC;
        // SAFETY: `statx` is plain integers, for which zero is a value.
        let mut status: libc::statx = unsafe { mem::zeroed() };
        // SAFETY: the path ends in a nul, and the pointer is to a whole `statx` that outlives the call.
        let known = unsafe { libc::statx(file.as_raw_fd(), c"".as_ptr(), flags, wanted, &mut status) } == 0;
        (known && status.stx_mask & wanted == wanted).then_some(FileStatus {
            mount: status.stx_mnt_id,
            is_regular: u32::from(status.stx_mode) & libc::S_IFMT == libc::S_IFREG,
            size: status.stx_size,
        })
    }

    /// Reads what is cached at `offset`. With none, it reads at the file's cursor and moves it.
    pub(crate) fn read(file: &File, buffer: &mut [u8], offset: Option<u64>) -> Option<usize> {
        // SAFETY: `buffer` is borrowed mutably for the call.
        unsafe { read_raw(file, buffer.as_mut_ptr(), buffer.len(), offset) }
    }

    /// [`read`], into a new vector that is not zeroed first.
    pub(crate) fn read_new(file: &File, length: usize, offset: Option<u64>) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        // SAFETY: the vector has room for `length` bytes.
        let count = unsafe { read_raw(file, bytes.as_mut_ptr(), length, offset) }?;
        // SAFETY: the kernel has written the first `count` bytes, and `count` is at most `length`.
        unsafe { bytes.set_len(count) };
        Some(bytes)
    }

    /// # Safety
    ///
    /// `start` must be valid for writes of `length` bytes.
    unsafe fn read_raw(file: &File, start: *mut u8, length: usize, offset: Option<u64>) -> Option<usize> {
        let offset = offset.map_or(Ok(AT_CURSOR), libc::off_t::try_from).ok()?;
        let slice = libc::iovec { iov_base: start.cast(), iov_len: length };
        // SAFETY: there is one `iovec`, and the caller vouches for the memory that it describes.
        let count = unsafe { libc::preadv2(file.as_raw_fd(), &slice, 1, offset, libc::RWF_NOWAIT) };
        usize::try_from(count).ok()
    }

    pub(super) fn locate(path: &Path, follow_link: bool) -> io::Result<File> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: `open_how` is plain integers, and the kernel wants the unused ones zero.
        let mut how: libc::open_how = unsafe { mem::zeroed() };
        how.flags = (libc::O_PATH | libc::O_CLOEXEC | if follow_link { 0 } else { libc::O_NOFOLLOW }) as u64;
        how.resolve = libc::RESOLVE_CACHED;
        // SAFETY: `path` ends in a nul, `how` has the size given, and both outlive the call.
        let fd = unsafe { libc::syscall(libc::SYS_openat2, libc::AT_FDCWD, path.as_ptr(), &how, size_of_val(&how)) };
        // SAFETY: a result that is not an error is a new descriptor, which nothing else owns.
        check(fd).map(|fd| unsafe { File::from_raw_fd(fd as RawFd) })
    }

    /// Without `O_NONBLOCK`, the open would wait for the holder of a lease.
    pub(super) fn reopen(handle: &File) -> io::Result<File> {
        let link = format!("/proc/thread-self/fd/{}", handle.as_raw_fd());
        File::options().read(true).custom_flags(libc::O_NONBLOCK).open(link)
    }
}

#[cfg(not(all(target_os = "linux", not(phaseloop_portable))))]
mod platform {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    use super::FileStatus;

    pub(crate) fn is_local(_: &File) -> bool {
        false
    }

    pub(crate) fn status(_: &File) -> Option<FileStatus> {
        None
    }

    pub(crate) fn read(_: &File, _: &mut [u8], _: Option<u64>) -> Option<usize> {
        None
    }

    pub(crate) fn read_new(_: &File, _: usize, _: Option<u64>) -> Option<Vec<u8>> {
        None
    }

    pub(super) fn locate(_: &Path, _: bool) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn reopen(_: &File) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
