//! File reads that are served from the page cache or refused, and so never block.
//!
//! Every refusal is `None`: the caller then takes the pool, which also reports the real error.

pub(crate) use platform::{local_mount, read, read_new, read_whole};

/// Names a mounted file system. The kernel never uses the same number again.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Mount(#[cfg_attr(not(target_os = "linux"), allow(dead_code))] u64);

#[cfg(target_os = "linux")]
mod platform {
    use std::ffi::{CStr, CString};
    use std::fs::File;
    use std::mem;
    use std::os::fd::{AsRawFd, FromRawFd, RawFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    use super::Mount;

    /// Linux 6.8 and later. Asking for it also rules out the false end of file of 5.9 and 5.10.
    const STATX_MNT_ID_UNIQUE: u32 = 0x4000;

    const AT_CURSOR: libc::off_t = -1;

    /// The mount of `file`, if it is a regular file on a file system that has no server or daemon
    /// behind it. This call itself may block, so it belongs on the pool.
    pub(crate) fn local_mount(file: &File) -> Option<Mount> {
        let (mount, _) = regular_file(file)?;
        // SAFETY: `statfs` is plain integers, for which zero is a value.
        let mut system: libc::statfs = unsafe { mem::zeroed() };
        // SAFETY: the pointer is to a whole `statfs` that outlives the call.
        let known = unsafe { libc::fstatfs(file.as_raw_fd(), &mut system) } == 0;
        let local = [libc::EXT4_SUPER_MAGIC, libc::XFS_SUPER_MAGIC, libc::BTRFS_SUPER_MAGIC, libc::F2FS_SUPER_MAGIC];
        (known && local.contains(&(system.f_type as _))).then_some(mount)
    }

    /// The content of `path`, if it is on one of `mounts`, at most `limit` bytes and all cached.
    pub(crate) fn read_whole(path: &Path, mounts: &[Mount], limit: u64) -> Option<Vec<u8>> {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        let size_of = |file: &File| {
            let (mount, size) = regular_file(file)?;
            (size <= limit && mounts.contains(&mount)).then_some(size as usize)
        };
        // A real open could block on a server, or release the writer of a FIFO. `O_PATH` opens nothing.
        size_of(&open_cached(&path, libc::O_PATH)?)?;
        let file = open_cached(&path, libc::O_RDONLY | libc::O_NONBLOCK | libc::O_NOCTTY)?;
        // The name may lead to another file by now, so the size comes from the open one.
        let size = size_of(&file)?;
        // One byte more than the size shows a file that has grown.
        read_new(&file, size + 1).filter(|content| content.len() == size)
    }

    /// Reads what is cached at `offset`. With none, it reads at the file's cursor and moves it.
    pub(crate) fn read(file: &File, buffer: &mut [u8], offset: Option<u64>) -> Option<usize> {
        let offset = offset.map_or(Ok(AT_CURSOR), libc::off_t::try_from).ok()?;
        // SAFETY: `buffer` is borrowed mutably for the call.
        unsafe { read_raw(file, buffer.as_mut_ptr(), buffer.len(), offset) }
    }

    /// [`read`] at the cursor, into a new vector that is not zeroed first.
    pub(crate) fn read_new(file: &File, length: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        // SAFETY: the vector has room for `length` bytes.
        let count = unsafe { read_raw(file, bytes.as_mut_ptr(), length, AT_CURSOR) }?;
        // SAFETY: the kernel has written the first `count` bytes, and `count` is at most `length`.
        unsafe { bytes.set_len(count) };
        Some(bytes)
    }

    /// # Safety
    ///
    /// `start` must be valid for writes of `length` bytes.
    unsafe fn read_raw(file: &File, start: *mut u8, length: usize, offset: libc::off_t) -> Option<usize> {
        let slice = libc::iovec { iov_base: start.cast(), iov_len: length };
        // SAFETY: there is one `iovec`, and the caller vouches for the memory that it describes.
        let count = unsafe { libc::preadv2(file.as_raw_fd(), &slice, 1, offset, libc::RWF_NOWAIT) };
        usize::try_from(count).ok()
    }

    fn open_cached(path: &CStr, flags: i32) -> Option<File> {
        // SAFETY: `open_how` is plain integers, and the kernel wants the unused ones zero.
        let mut how: libc::open_how = unsafe { mem::zeroed() };
        how.flags = (flags | libc::O_CLOEXEC) as u64;
        how.resolve = libc::RESOLVE_CACHED;
        // SAFETY: `path` ends in a nul, `how` has the size given, and both outlive the call.
        let fd = unsafe { libc::syscall(libc::SYS_openat2, libc::AT_FDCWD, path.as_ptr(), &how, size_of_val(&how)) };
        // SAFETY: a result that is not negative is a new descriptor, which nothing else owns.
        (fd >= 0).then(|| unsafe { File::from_raw_fd(fd as RawFd) })
    }

    fn regular_file(file: &File) -> Option<(Mount, u64)> {
        let wanted = libc::STATX_TYPE | libc::STATX_SIZE | STATX_MNT_ID_UNIQUE;
        let flags = libc::AT_EMPTY_PATH | libc::AT_STATX_DONT_SYNC;
        // SAFETY: `statx` is plain integers, for which zero is a value.
        let mut status: libc::statx = unsafe { mem::zeroed() };
        // SAFETY: the path ends in a nul, and the pointer is to a whole `statx` that outlives the call.
        let known = unsafe { libc::statx(file.as_raw_fd(), c"".as_ptr(), flags, wanted, &mut status) } == 0;
        let regular = u32::from(status.stx_mode) & libc::S_IFMT == libc::S_IFREG;
        (known && regular && status.stx_mask & wanted == wanted).then_some((Mount(status.stx_mnt_id), status.stx_size))
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::fs::File;
    use std::path::Path;

    use super::Mount;

    pub(crate) fn local_mount(_: &File) -> Option<Mount> {
        None
    }

    pub(crate) fn read_whole(_: &Path, _: &[Mount], _: u64) -> Option<Vec<u8>> {
        None
    }

    pub(crate) fn read_new(_: &File, _: usize) -> Option<Vec<u8>> {
        None
    }

    pub(crate) fn read(_: &File, _: &mut [u8], _: Option<u64>) -> Option<usize> {
        None
    }
}
