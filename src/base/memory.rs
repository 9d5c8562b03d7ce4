//! How the program's memory comes from the system and goes back. Large pages take up to 40% off the time of large jobs;
//! but they cost each thread several megabytes, so the program waits until the data is large.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The fewest cells that get large pages: in all, and for each thread.
const LARGE_CELLS: usize = 4_000_000;
const THREAD_CELLS: usize = 1_500_000;
/// What is allowed without data, and for each cell of it.
const BASE_BYTES: usize = 40_000_000;
const CELL_BYTES: usize = 20;
/// After shorter work, fetching memory again would cost too large a share of the time.
const LONG: Duration = Duration::from_millis(40);

static IS_MANAGED: AtomicBool = AtomicBool::new(false);
/// The bytes that the process may hold before freed memory is given back during work.
static ALLOWED: AtomicUsize = AtomicUsize::new(BASE_BYTES);
static POSTPONED: AtomicBool = AtomicBool::new(false);

/// This holds for the whole process, so only the program calls it.
pub fn manage() {
    IS_MANAGED.store(true, Relaxed);
    release_by(64);
    POSTPONED.store(allow_large_pages(false), Relaxed);
}

/// Says that about so many cells of data are coming.
pub fn expect_cells(cells: usize) {
    ALLOWED.fetch_max(cells.saturating_mul(CELL_BYTES).saturating_add(BASE_BYTES), Relaxed);
    if cells >= LARGE_CELLS
        && cells / rayon::current_num_threads() >= THREAD_CELLS
        && POSTPONED.swap(false, Relaxed)
    {
        allow_large_pages(true);
        release_by(2048);
    }
}

/// Gives back the memory that work since `start` has freed. The allocator would keep it while idle, and other threads would
/// look elsewhere first.
pub fn release(start: Instant) {
    if IS_MANAGED.load(Relaxed) && start.elapsed() > LONG {
        mimalloc::collect(true);
    }
}

/// To be called every few milliseconds during work. It gives back freed memory before that can raise the peak much.
pub fn trim() {
    if IS_MANAGED.load(Relaxed) && resident() > ALLOWED.load(Relaxed) {
        mimalloc::collect(true);
        // Each thread alone can give back what it holds for itself.
        rayon::spawn_broadcast(|_| mimalloc::collect(true));
        // What is left is in use. Without some slack, each piece would be fetched again as soon as it was freed.
        ALLOWED.fetch_max(resident() / 8 * 9, Relaxed);
    }
}

/// Sets the smallest stretch that is given back.
fn release_by(kilobytes: std::ffi::c_long) {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_min_size, kilobytes);
}

/// The bytes that the process has in memory.
#[cfg(target_os = "linux")]
fn resident() -> usize {
    let pages = |sizes: String| sizes.split(' ').nth(1)?.parse::<usize>().ok();
    std::fs::read_to_string("/proc/self/statm").ok().and_then(pages).unwrap_or_default()
        * rustix::param::page_size()
}

#[cfg(not(target_os = "linux"))]
fn resident() -> usize {
    0
}

/// Whether that changed anything.
#[cfg(target_os = "linux")]
fn allow_large_pages(allow: bool) -> bool {
    use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};
    transparent_huge_pages_are_disabled() == Ok(allow) && disable_transparent_huge_pages(!allow).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn allow_large_pages(_: bool) -> bool {
    false
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn what_was_written_is_resident() {
        let bytes = std::hint::black_box(vec![1u8; 50_000_000]);
        assert!((bytes.len()..100 * bytes.len()).contains(&resident()));
    }
}
