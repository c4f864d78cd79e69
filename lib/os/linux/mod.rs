//! The kernel's means of confining a process, and of ending it.

pub mod broker;
pub mod cgroup;
pub mod descriptors;
pub mod landlock;
pub mod overlay;
pub mod privileges;
pub mod processes;
pub mod reserved;
pub mod restrictions;
pub mod seccomp;
mod syscalls;
pub mod wakeups;
