//! Threads that take turns at reading jobs. Each does the job that it read, so that no job waits
//! for a thread to start or to wake.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::{io, thread};

use crate::os::Locked;

/// Threads that stay after their job, to wait for another turn.
const SPARE_THREADS: usize = 8;

pub trait Job {
    fn run(self);

    /// No thread could be started to read on, which a job that runs would hold up.
    fn refuse(self, cause: io::Error);
}

/// Returns at once. `jobs` is dropped when it has ended, perhaps before its last jobs have.
pub fn run_all(jobs: impl Iterator<Item: Job> + Send + 'static) -> io::Result<()> {
    Arc::new(WorkerPool { jobs: Mutex::new(Some(jobs)), waiting: 0.into() }).add_thread()
}

struct WorkerPool<I> {
    jobs: Mutex<Option<I>>,
    /// Threads that will take a turn, not counting the one whose turn it is.
    waiting: AtomicUsize,
}

impl<I: Iterator<Item: Job> + Send + 'static> WorkerPool<I> {
    fn add_thread(self: &Arc<Self>) -> io::Result<()> {
        let pool = Arc::clone(self);
        self.waiting.fetch_add(1, SeqCst);
        thread::Builder::new().spawn(move || pool.work()).map(drop).inspect_err(|_| {
            self.waiting.fetch_sub(1, SeqCst);
        })
    }

    fn work(self: Arc<Self>) {
        let stay = |count| (count < SPARE_THREADS).then_some(count + 1);
        while let Some(job) = self.next_job() {
            job.run();
            if self.waiting.fetch_update(SeqCst, SeqCst, stay).is_err() {
                return;
            }
        }
    }

    /// Gives a job only when another thread is there to read the next.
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
