//! How the program's memory comes from the system and goes back. Large pages take up to 40% off the time of large jobs;
//! but they cost each thread several megabytes, so the program waits until the data is large.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The fewest cells that get them: in all, and for each thread.
const LARGE_CELLS: usize = 4_000_000;
const THREAD_CELLS: usize = 1_500_000;
/// After shorter work, fetching memory again would cost too large a share of the time.
const LONG: Duration = Duration::from_millis(40);

static IS_MANAGED: AtomicBool = AtomicBool::new(false);
static POSTPONED: AtomicBool = AtomicBool::new(false);

/// This holds for the whole process, so only the program calls it.
pub fn manage() {
    IS_MANAGED.store(true, Relaxed);
    release_by(64);
    POSTPONED.store(allow_large_pages(false), Relaxed);
}

/// Says that about so many cells of data are coming.
pub fn expect_cells(cells: usize) {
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

/// Sets the smallest stretch that is given back.
fn release_by(kilobytes: std::ffi::c_long) {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_min_size, kilobytes);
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
