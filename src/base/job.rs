//! The handle that long work carries: its seed, its progress and whether it should stop.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rand::SeedableRng;
use rayon::prelude::*;

use super::{Error, Result};

pub(crate) type Random = rand_chacha::ChaCha8Rng;

/// A seed, a progress count and a flag for cancellation. Clones share the last two.
#[derive(Debug, Clone)]
pub struct Job {
    seed: u64,
    shared: Arc<Shared>,
}

#[derive(Debug, Default)]
struct Shared {
    cancelled: AtomicBool,
    staged: AtomicBool,
    stage: Mutex<(&'static str, usize)>,
    done: AtomicUsize,
}

/// How far the outermost stage of a job has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// What is being done.
    pub label: &'static str,
    /// Steps finished.
    pub done: usize,
    /// Steps in all, or 0 if unknown.
    pub total: usize,
}

impl Default for Job {
    fn default() -> Self {
        Self::new(1)
    }
}

impl Job {
    /// A job whose random choices all follow from `seed`.
    pub fn new(seed: u64) -> Self {
        Self { seed, shared: Arc::default() }
    }

    /// The seed.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Makes the work fail at its next check. Any thread may call it.
    pub fn cancel(&self) {
        self.shared.cancelled.store(true, Relaxed);
    }

    /// The current progress.
    pub fn progress(&self) -> Progress {
        match self.shared.stage.lock() {
            Ok(stage) if self.shared.staged.load(Relaxed) => {
                Progress { label: stage.0, done: self.shared.done.load(Relaxed), total: stage.1 }
            }
            _ => Progress { label: "working", done: 0, total: 0 },
        }
    }

    pub(crate) fn with_seed(&self, seed: u64) -> Self {
        Self { seed, shared: self.shared.clone() }
    }

    /// A random stream that depends only on the seed, the purpose and the index.
    pub(crate) fn random(&self, purpose: &str, index: u64) -> Random {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&self.seed.to_le_bytes());
        key[8..16].copy_from_slice(&stable_hash(purpose.as_bytes()).to_le_bytes());
        let mut random = Random::from_seed(key);
        random.set_stream(index);
        random
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.shared.cancelled.load(Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
    }

    /// Opens a stage of `total` steps. Only the outermost open stage reports progress.
    pub(crate) fn stage(&self, label: &'static str, total: usize) -> Stage<'_> {
        let reports = !self.shared.staged.load(Relaxed) && !self.shared.staged.swap(true, Relaxed);
        if reports && let Ok(mut stage) = self.shared.stage.lock() {
            *stage = (label, total);
            self.shared.done.store(0, Relaxed);
        }
        Stage { job: self, reports }
    }

    /// Computes `width` results for each item, a block of items at a time, in parallel. The blocks do
    /// not depend on the number of threads, so neither do the results.
    pub(crate) fn blocks<I: Sync, T: Send + Clone + Default>(
        &self,
        items: &[I],
        block: usize,
        width: usize,
        fill: impl Fn(&[I], &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        let mut results = vec![T::default(); items.len() * width];
        if (1..=block).contains(&items.len()) {
            fill(items, &mut results);
            return self.check().map(|()| results);
        }
        let stage = self.stage("scoring cases", items.len());
        items.par_chunks(block).zip(results.par_chunks_mut(block * width.max(1))).try_for_each(
            |(items, results)| {
                fill(items, results);
                stage.step(items.len())
            },
        )?;
        Ok(results)
    }
}

pub(crate) struct Stage<'a> {
    job: &'a Job,
    reports: bool,
}

impl Stage<'_> {
    /// Counts finished steps, and fails if the job was cancelled.
    pub fn step(&self, steps: usize) -> Result<()> {
        if self.reports {
            self.job.shared.done.fetch_add(steps, Relaxed);
        }
        self.job.check()
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        if self.reports {
            self.job.shared.staged.store(false, Relaxed);
        }
    }
}

/// CRC-32: unlike the standard hashers, the same on every machine and in every release.
pub(crate) fn stable_hash(bytes: &[u8]) -> u64 {
    crc32fast::hash(bytes).into()
}
