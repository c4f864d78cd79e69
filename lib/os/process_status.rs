//! What the kernel says of one process.

pub struct Status {
    pub is_zombie: bool,
    pub parent: u32,
    pub threads: u64,
    /// When it started, in the system's own unit. With the pid, it names one process for the whole
    /// boot.
    pub started: u64,
}
