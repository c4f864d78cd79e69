//! Commands that are killed, raced or out of disk, and input at and far past each limit.

mod as_root;
mod changes;
mod interruptions;
mod limits;
mod own_files;
