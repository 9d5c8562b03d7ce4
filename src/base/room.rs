//! How many pieces of work may hold memory at once. Without a bound, the peak would grow with the threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::Result;

/// So many numbers may be held whatever the size of the data.
const FEW: usize = 1_500_000;

/// The 8-byte numbers that work under way may hold.
#[derive(Clone, Copy)]
pub struct Room(usize);

impl Room {
    /// For work whose data and results have so many cells.
    pub fn beside(cells: usize) -> Self {
        Self(FEW + cells / 2)
    }

    pub fn holds(self, numbers: usize) -> bool {
        numbers <= self.0
    }

    /// The results for each item in order, or the first error. Each holds so many `numbers` while it is worked on, and
    /// threads for which there is no room help within the items.
    pub fn each<I: Sync, T: Send>(
        self,
        numbers: usize,
        items: &[I],
        work: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (next, workers) = (AtomicUsize::new(0), (self.0 / numbers.max(1)).max(1));
        let take = || {
            let at = next.fetch_add(1, Relaxed);
            let result = work(items.get(at)?);
            if result.is_err() {
                // Every earlier item has been taken, so the first error is the same on any threads.
                next.fetch_max(items.len(), Relaxed);
            }
            Some((at, result))
        };
        let workers = 0..workers.min(items.len()).min(rayon::current_num_threads());
        let mut results: Vec<_> =
            workers.into_par_iter().with_max_len(1).flat_map_iter(|_| std::iter::from_fn(take)).collect();
        results.sort_unstable_by_key(|&(at, _)| at);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Error;

    #[test]
    fn no_more_are_under_way_than_fit_and_results_keep_their_order() {
        let (pool, items) =
            (rayon::ThreadPoolBuilder::new().num_threads(8).build().unwrap(), Vec::from_iter(0..40));
        for (numbers, allowed) in [(200, 1), (40, 2), (30, 3), (0, 8)] {
            let [open, most] = [0; 2].map(AtomicUsize::new);
            let work = |&item: &usize| {
                most.fetch_max(open.fetch_add(1, Relaxed) + 1, Relaxed);
                std::thread::sleep(std::time::Duration::from_micros(200));
                open.fetch_sub(1, Relaxed);
                Ok(item)
            };
            assert_eq!(pool.install(|| Room(100).each(numbers, &items, work)).unwrap(), items);
            assert!(most.into_inner() <= allowed);
        }
        let fail = |&item: &usize| if item < 7 { Ok(()) } else { Err(Error::new(item.to_string())) };
        assert_eq!(pool.install(|| Room(100).each(1, &items, fail)).unwrap_err().to_string(), "7");
        let tried = AtomicUsize::new(0);
        let count = |item: &usize| {
            tried.fetch_add(1, Relaxed);
            fail(item)
        };
        assert!(Room(1).each(1, &items, count).is_err());
        assert_eq!(tried.into_inner(), 8);
    }
}
