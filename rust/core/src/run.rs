//! Shares jobs among threads, and stops them all on an error or when the caller asks.
//!
//! The calling thread works too, so a small call wakes nobody. It alone polls the caller, since only
//! Python's main thread may handle signals. Each calling thread keeps a private rayon pool: one call
//! never queues behind another, and a forked child, whose inherited pool has no threads, builds its own.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result, with_room};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Work is counted in steps of roughly a nanosecond.
const WORK_BETWEEN_CHECKS: usize = 1 << 18;
/// Less work than this does not pay for waking a thread.
const WORK_PER_THREAD: usize = 50_000;

/// Gets the number of jobs finished since its last call, and returns false to stop.
pub type Poll<'a> = &'a (dyn Fn(usize) -> bool + Sync);

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    threads: usize,
    poll: Poll<'a>,
}

/// A job reports its work here, and so learns when to stop.
pub struct Progress<'a> {
    shared: &'a Shared,
    /// Set on the calling thread only.
    poll: Option<Poll<'a>>,
    work: Cell<usize>,
    polled: Cell<Option<Instant>>,
}

#[derive(Default)]
struct Shared {
    stop: AtomicBool,
    finished: AtomicUsize,
    error: Mutex<Option<Error>>,
}

impl Shared {
    fn fail(&self, error: Error) {
        self.error.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
        self.stop.store(true, Relaxed);
    }
}

impl<'a> Progress<'a> {
    fn new(shared: &'a Shared, poll: Option<Poll<'a>>) -> Self {
        Self { shared, poll, work: Cell::new(0), polled: Cell::new(None) }
    }

    /// Reports work done, and fails once the run has been stopped. Long jobs call it as they go.
    #[inline]
    pub fn tick(&self, work: usize) -> Result<()> {
        self.work.set(self.work.get().saturating_add(work));
        if self.work.get() < WORK_BETWEEN_CHECKS { Ok(()) } else { self.check() }
    }

    #[cold]
    fn check(&self) -> Result<()> {
        self.work.set(0);
        if let Some(poll) = self.poll {
            let now = Instant::now();
            let polled = self.polled.get().unwrap_or(now);
            let due = now - polled >= POLL_INTERVAL;
            self.polled.set(Some(if due { now } else { polled }));
            if due && !self.shared.stop.load(Relaxed) && !poll(self.shared.finished.swap(0, Relaxed)) {
                self.shared.fail(Error::Interrupted);
            }
        }
        if self.shared.stop.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}

impl<'a> Runner<'a> {
    pub fn new(threads: usize) -> Self {
        Self::polling(threads, &|_| true)
    }

    pub fn polling(threads: usize, poll: Poll<'a>) -> Self {
        Self { threads: threads.max(1), poll }
    }

    /// How many threads this much work deserves.
    pub fn threads_for(&self, work: usize) -> usize {
        (work / WORK_PER_THREAD).clamp(1, self.threads)
    }

    /// Runs `job` on every item, in any order. Each thread reuses one `Scratch`.
    /// `work` estimates the nanoseconds that all the items take together.
    pub fn for_each<Item, Scratch: Default>(
        &self,
        items: impl ExactSizeIterator<Item = Item> + Send,
        work: usize,
        job: impl Fn(&mut Scratch, Item, &Progress) -> Result<()> + Sync,
    ) -> Result<()> {
        let helpers = self.threads_for(work).min(items.len()).saturating_sub(1);
        let work_per_item = work / items.len().max(1);
        let (items, shared) = (Mutex::new(items), Shared::default());
        let next = || items.lock().ok()?.next().filter(|_| !shared.stop.load(Relaxed));
        let drain = |progress: &Progress| {
            let mut scratch = Scratch::default();
            while let Some(item) = next() {
                match job(&mut scratch, item, progress).and_then(|()| progress.tick(work_per_item)) {
                    Ok(()) => _ = shared.finished.fetch_add(1, Relaxed),
                    Err(error) => shared.fail(error),
                }
            }
        };
        let caller = Progress::new(&shared, Some(self.poll));
        if helpers == 0 {
            drain(&caller);
        } else {
            pool(helpers)?.in_place_scope(|scope| {
                let (working, all_done) = mpsc::channel::<()>();
                for working in std::iter::repeat_n(working, helpers) {
                    let (drain, shared) = (&drain, &shared);
                    scope.spawn(move |_| {
                        drain(&Progress::new(shared, None));
                        drop(working);
                    });
                }
                drain(&caller);
                while all_done.recv_timeout(POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                    // A stop is recorded in `shared`; the helpers still have to return.
                    let _ = caller.check();
                }
            });
        }
        shared.error.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), Err)
    }

    /// Polls the caller, for work that is made of runs too short to do so themselves.
    pub fn report(&self, finished: usize) -> Result<()> {
        if (self.poll)(finished) { Ok(()) } else { Err(Error::Interrupted) }
    }

    /// The same threads, polling only to know whether to stop.
    pub fn uncounted<Output>(&self, job: impl FnOnce(&Runner) -> Output) -> Output {
        job(&Runner::polling(self.threads, &|_| (self.poll)(0)))
    }

    /// Runs one job on the calling thread.
    pub fn once<Output>(&self, job: impl FnOnce(&Progress) -> Result<Output>) -> Result<Output> {
        job(&Progress::new(&Shared::default(), Some(self.poll)))
    }

    /// Like [`Self::for_each`] over `0..count`, with the results in order.
    pub fn map<Output: Send, Scratch: Default>(
        &self,
        count: usize,
        work: usize,
        job: impl Fn(&mut Scratch, usize, &Progress) -> Result<Output> + Sync,
    ) -> Result<Vec<Output>> {
        let (mut slots, mut outputs) = (with_room(count)?, with_room(count)?);
        slots.resize_with(count, || None);
        self.for_each(slots.iter_mut().enumerate(), work, |scratch, (index, slot), progress| {
            *slot = Some(job(scratch, index, progress)?);
            Ok(())
        })?;
        outputs.extend(slots.into_iter().flatten());
        Ok(outputs)
    }
}

/// A pool and the process that started its threads.
struct OwnedPool {
    process: u32,
    pool: Rc<ThreadPool>,
}

impl Drop for OwnedPool {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            // Shutting down an inherited pool would take locks that no thread is left to release.
            std::mem::forget(Rc::clone(&self.pool));
        }
    }
}

fn pool(threads: usize) -> Result<Rc<ThreadPool>> {
    thread_local!(static POOL: RefCell<Option<OwnedPool>> = const { RefCell::new(None) });
    POOL.with_borrow_mut(|slot| {
        let process = std::process::id();
        if let Some(owned) = slot
            .as_ref()
            .filter(|owned| owned.process == process && owned.pool.current_num_threads() >= threads)
        {
            return Ok(Rc::clone(&owned.pool));
        }
        let builder = ThreadPoolBuilder::new().num_threads(threads).stack_size(1 << 20);
        let pool = builder
            .thread_name(|index| format!("rforest-{index}"))
            .build()
            .map_err(|_| Error::OutOfMemory)?;
        Ok(Rc::clone(&slot.insert(OwnedPool { process, pool: Rc::new(pool) }).pool))
    })
}
