//! Waiting for whichever of several things comes first.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// Which of the descriptors are readable or closed. After a signal or `timeout`, none is.
pub fn readable<const N: usize>(
    sources: [Option<BorrowedFd>; N],
    timeout: Option<Duration>,
) -> [bool; N] {
    let mut polled: Vec<_> =
        sources.iter().flatten().map(|source| PollFd::new(*source, PollFlags::POLLIN)).collect();
    let timeout = timeout.map_or(PollTimeout::NONE, |t| t.try_into().unwrap_or(PollTimeout::MAX));
    let _ = poll(&mut polled, timeout);
    let mut ready = polled.iter().map(|source| source.any().unwrap_or(true));
    sources.map(|source| source.is_some() && ready.next() == Some(true))
}

/// For what nothing signals, such as the last process leaving a control group. False after a while.
pub fn until(mut holds: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !holds() {
        if began.elapsed() > Duration::from_secs(10) {
            return false;
        }
        std::thread::sleep(began.elapsed().min(Duration::from_millis(100)));
    }
    true
}
