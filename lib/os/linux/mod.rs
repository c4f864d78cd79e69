//! The kernel's means of confining a process, and of ending it.

mod bpf;
pub mod broker;
pub mod children;
pub mod descriptors;
mod events;
mod folder_events;
pub mod landlock;
pub mod overlay;
pub mod privileges;
pub mod reserved;
pub mod restrictions;
pub mod route;
pub mod seccomp;
mod syscalls;

// What portable code calls as `os::native`. `os/macos/mod.rs` has the same names.
pub use std::fs::canonicalize as real_path;

pub use children::{adopt_orphans, end_all_children};
pub use descriptors::{
    FIRST_HANDED, grow_table, hand_over, is_anonymous_pipe, nameless_file_in, peer_process,
    receive as receive_descriptors, resolve, send as send_descriptors,
};
pub use events::{exit_of, watch_folders};
pub use folder_events::FolderEvents;
pub use landlock::kernel_level as landlock_level;
pub use privileges::{could_have_any as could_have_capabilities, enter_new_user_namespace};
pub use route::add_local_route;
