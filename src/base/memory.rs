//! When memory comes in large pages. The allocator asks for them, which takes up to 40% off the time of
//! large jobs; but they cost each thread several megabytes, so the program waits until the data is large.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The fewest cells that get them: in all, and for each thread.
const LARGE_CELLS: usize = 4_000_000;
const THREAD_CELLS: usize = 700_000;

static POSTPONED: AtomicBool = AtomicBool::new(false);

/// This holds for the whole process, so only the program calls it.
pub fn postpone_large_pages() {
    POSTPONED.store(allow_large_pages(false), Relaxed);
}

/// Says that about so many cells of data are coming.
pub fn expect_cells(cells: usize) {
    if cells >= LARGE_CELLS
        && cells / rayon::current_num_threads() >= THREAD_CELLS
        && POSTPONED.swap(false, Relaxed)
    {
        allow_large_pages(true);
    }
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
