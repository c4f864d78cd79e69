//! A leader/follower thread pool: one thread at a time reads the next job, then runs it itself, so
//! no job waits for a thread to start or wake.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::{io, thread};

use crate::os::Locked;

pub trait Job {
    fn run(self);

    /// Rejects the job, because no thread could be started to read further jobs while it runs.
    fn refuse(self, cause: io::Error);
}

/// Starts running `jobs`, and returns at once. The iterator is dropped when it ends, perhaps before
/// its last jobs do.
/// At most `most_idle` threads stay after their job.
pub fn run_all(
    jobs: impl Iterator<Item: Job> + Send + 'static,
    most_idle: usize,
    builder: fn() -> thread::Builder,
) -> io::Result<()> {
    Arc::new(WorkerPool { jobs: Mutex::new(Some(jobs)), waiting: 0.into(), most_idle, builder })
        .add_thread()
}

struct WorkerPool<I> {
    jobs: Mutex<Option<I>>,
    /// How many threads are idle, not counting the one that is reading.
    waiting: AtomicUsize,
    most_idle: usize,
    builder: fn() -> thread::Builder,
}

impl<I: Iterator<Item: Job> + Send + 'static> WorkerPool<I> {
    fn add_thread(self: &Arc<Self>) -> io::Result<()> {
        let pool = Arc::clone(self);
        self.waiting.fetch_add(1, SeqCst);
        (self.builder)().spawn(move || pool.work()).map(drop).inspect_err(|_| {
            self.waiting.fetch_sub(1, SeqCst);
        })
    }

    fn work(self: Arc<Self>) {
        let stay = |count| (count < self.most_idle).then_some(count + 1);
        while let Some(job) = self.next_job() {
            job.run();
            if self.waiting.fetch_update(SeqCst, SeqCst, stay).is_err() {
                return;
            }
        }
    }

    /// Reads the next job, first making sure that another thread will read the one after.
    fn next_job(self: &Arc<Self>) -> Option<I::Item> {
        let mut jobs = self.jobs.locked();
        self.waiting.fetch_sub(1, SeqCst);
        for job in jobs.as_mut()? {
            match if self.waiting.load(SeqCst) == 0 { self.add_thread() } else { Ok(()) } {
                Ok(()) => return Some(job),
                Err(cause) => job.refuse(cause),
            }
        }
        *jobs = None;
        None
    }
}
