//! A file that several processes use as one array of atomic words.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicU32;

/// A mapped file. It must keep its length and have no holes: touching one on a full disk is fatal.
pub struct SharedWords(&'static [AtomicU32]);

impl SharedWords {
    pub fn map(file: &File) -> io::Result<Self> {
        let count = usize::try_from(file.metadata()?.len() / 4).map_err(io::Error::other)?;
        let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: the kernel picks the address, so no existing memory is replaced.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), count * 4, access, libc::MAP_SHARED, fd, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the mapping is aligned and this long, and atomics may be changed by others.
        // `words` lends it out for no longer than `self` lives.
        Ok(Self(unsafe { std::slice::from_raw_parts(start.cast(), count) }))
    }

    pub fn words(&self) -> &[AtomicU32] {
        self.0
    }
}

impl Drop for SharedWords {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and every borrow of it has ended.
        unsafe { libc::munmap(self.0.as_ptr().cast_mut().cast(), self.0.len() * 4) };
    }
}
