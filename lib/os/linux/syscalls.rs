//! The system calls that a confined server may make. Whatever is not listed is refused.

use libc::*;

// Calls since Linux 5.1 have one number on every architecture, and `libc` does not name them all.
pub const FIRST_SHARED_NUMBER: c_long = 424;
pub const FCHMODAT2: c_long = 452;
const MSEAL: c_long = 462;

/// These touch only the caller, what it holds open, or files that Landlock and mounts decide on.
#[rustfmt::skip]
pub const ALWAYS: &[c_long] = &[
    // Descriptors.
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev,
    SYS_preadv2, SYS_pwritev2, SYS_lseek, SYS_close, SYS_close_range, SYS_dup, SYS_dup3, SYS_fcntl,
    SYS_flock, SYS_pipe2, SYS_sendfile, SYS_splice, SYS_tee, SYS_copy_file_range, SYS_fadvise64,
    SYS_readahead, SYS_fallocate, SYS_ftruncate, SYS_fsync, SYS_fdatasync, SYS_sync_file_range,
    SYS_syncfs, SYS_memfd_create, SYS_eventfd2, SYS_signalfd4, SYS_timerfd_create,
    SYS_timerfd_settime, SYS_timerfd_gettime, SYS_ppoll, SYS_pselect6, SYS_epoll_create1,
    SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_io_setup, SYS_io_destroy, SYS_io_submit,
    SYS_io_cancel, SYS_io_getevents,
    // Files.
    SYS_getdents64, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs,
    SYS_fstatfs, SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_getcwd, SYS_chdir, SYS_fchdir,
    SYS_unlinkat, SYS_truncate, SYS_umask,
    // Sockets that it already has.
    SYS_sendto, SYS_recvfrom, SYS_sendmsg, SYS_recvmsg, SYS_sendmmsg, SYS_recvmmsg, SYS_shutdown,
    SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_setsockopt,
    // Memory.
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mincore,
    SYS_mlock, SYS_mlock2, SYS_munlock, SYS_mlockall, SYS_munlockall, SYS_membarrier, SYS_mbind,
    SYS_get_mempolicy, SYS_set_mempolicy, SYS_pkey_alloc, SYS_pkey_free, SYS_pkey_mprotect, MSEAL,
    // Processes and threads.
    SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_futex,
    SYS_futex_waitv, SYS_set_tid_address, SYS_set_robust_list, SYS_rseq, SYS_prctl, SYS_getpid,
    SYS_getppid, SYS_gettid, SYS_getpgid, SYS_setpgid, SYS_getsid, SYS_setsid,
    SYS_getrusage, SYS_getpriority, SYS_ioprio_get, SYS_getcpu, SYS_sched_yield,
    SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler, SYS_sched_getattr,
    SYS_sched_get_priority_max, SYS_sched_get_priority_min, SYS_sched_rr_get_interval,
    SYS_restart_syscall,
    // Receiving signals.
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigpending, SYS_rt_sigsuspend,
    SYS_rt_sigtimedwait, SYS_sigaltstack,
    // Identity, which cannot change without a capability.
    SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getresuid, SYS_getresgid, SYS_getgroups,
    SYS_setuid, SYS_setgid, SYS_setreuid, SYS_setregid, SYS_setresuid, SYS_setresgid, SYS_setfsuid,
    SYS_setfsgid, SYS_capget, SYS_capset,
    // Time, and facts about the machine.
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday,
    SYS_times, SYS_getitimer, SYS_setitimer, SYS_timer_create, SYS_timer_settime, SYS_timer_gettime,
    SYS_timer_getoverrun, SYS_timer_delete, SYS_uname, SYS_sysinfo, SYS_getrandom,
    // Confining itself further.
    SYS_landlock_create_ruleset, SYS_landlock_add_rule, SYS_landlock_restrict_self,
];

/// These signal the process or thread in their first argument. A pid namespace, Landlock or the
/// broker keeps them inside.
pub const SIGNALS: &[c_long] =
    &[SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo];

/// Signalling through a descriptor, which a server could swap after the broker has checked it.
pub const PIDFDS: &[c_long] = &[SYS_pidfd_open, SYS_pidfd_send_signal];

/// These reach other processes or any visible file, so they need namespaces around them.
#[rustfmt::skip]
pub const IN_NAMESPACES: &[c_long] = &[
    SYS_socketpair, SYS_bind, SYS_listen, SYS_accept, SYS_accept4, SYS_connect, SYS_fchown,
    SYS_fchownat, SYS_inotify_init1, SYS_inotify_add_watch, SYS_inotify_rm_watch, SYS_setpriority,
    SYS_ioprio_set, SYS_sched_setparam, SYS_sched_setscheduler, SYS_sched_setattr, SYS_shmget,
    SYS_shmat, SYS_shmdt, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl, SYS_msgget,
    SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink, SYS_mq_timedsend,
    SYS_mq_timedreceive, SYS_mq_notify, SYS_mq_getsetattr,
];

/// Without namespaces these are for pid 0, the caller, alone.
pub const ON_A_PROCESS: &[c_long] = &[SYS_prlimit64, SYS_sched_setaffinity];

#[rustfmt::skip]
pub const ATTRIBUTES: &[c_long] = &[
    SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr, SYS_flistxattr,
    SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
];

/// Calls that change a mode, each with the index of that argument.
pub const CHMODS: &[(c_long, u32)] = &[
    (SYS_fchmod, 1),
    (SYS_fchmodat, 2),
    (FCHMODAT2, 2),
    #[cfg(target_arch = "x86_64")]
    (SYS_chmod, 1),
];

/// Calls that make a file, each with the indexes of its mode and of any open flags. `openat2` is
/// left out, since a filter cannot see its mode. Programs fall back to `openat`.
pub const MAKE_FILES: &[(c_long, u32, Option<u32>)] = &[
    (SYS_openat, 3, Some(2)),
    (SYS_mknodat, 2, None),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, 2, Some(1)),
    #[cfg(target_arch = "x86_64")]
    (SYS_creat, 1, None),
    #[cfg(target_arch = "x86_64")]
    (SYS_mknod, 1, None),
];

/// The kernel takes no set-id bit from these.
pub const MAKE_FOLDERS: &[c_long] = &[
    SYS_mkdirat,
    #[cfg(target_arch = "x86_64")]
    SYS_mkdir,
];

/// Other calls that make a name.
pub const MAKE_NAMES: &[c_long] = &[SYS_renameat, SYS_renameat2, SYS_linkat, SYS_symlinkat];

/// The older spellings of the calls above, which later architectures do without.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
pub mod older {
    use libc::*;
    pub const ALWAYS: &[c_long] = &[
        SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_getdents,
        SYS_rmdir, SYS_unlink, SYS_dup2, SYS_pipe,
        SYS_poll, SYS_select, SYS_epoll_create, SYS_epoll_wait, SYS_eventfd, SYS_signalfd, SYS_fork,
        SYS_vfork, SYS_getpgrp, SYS_getrlimit, SYS_setrlimit, SYS_pause, SYS_alarm, SYS_time,
        SYS_arch_prctl,
    ];
    pub const MAKE_NAMES: &[c_long] = &[SYS_rename, SYS_link, SYS_symlink];
    pub const IN_NAMESPACES: &[c_long] = &[SYS_chown, SYS_lchown, SYS_inotify_init];
}

#[cfg(not(target_arch = "x86_64"))]
pub mod older {
    pub const ALWAYS: &[libc::c_long] = &[];
    pub const MAKE_NAMES: &[libc::c_long] = &[];
    pub const IN_NAMESPACES: &[libc::c_long] = &[];
}
