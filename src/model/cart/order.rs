//! The cases in the order of each number. Each is sorted once; a split then divides every list in place.

use rayon::prelude::*;

use crate::model::interface::Sample;

/// A row and its class in one number. The limit on cells keeps it within 31 bits.
pub type Entry = u32;

/// How entries are made and read.
#[derive(Clone, Copy)]
pub struct Packing {
    class_bits: u32,
}

impl Packing {
    pub fn new(classes: usize) -> Self {
        Self { class_bits: classes.next_power_of_two().ilog2() }
    }

    #[inline(always)]
    pub fn row(self, entry: Entry) -> usize {
        (entry >> self.class_bits) as usize
    }

    #[inline(always)]
    pub fn class(self, entry: Entry) -> usize {
        (entry & ((1 << self.class_bits) - 1)) as usize
    }

    /// For each number, the sample's cases in its order, the missing last.
    pub fn sorted_lists(self, sample: &Sample) -> Vec<Vec<Entry>> {
        const ABSENT: Entry = Entry::MAX;
        let (orders, cases) = (sample.frame.orders(), sample.rows.len());
        if orders.is_empty() {
            return Vec::new();
        }
        let mut entries = vec![ABSENT; sample.labels.len()];
        for &row in sample.rows {
            entries[row as usize] = row << self.class_bits | sample.labels[row as usize];
        }
        let list = |order: &Vec<u32>| {
            let (mut list, entries, mut size) = (vec![0; cases + 1], &entries[..], 0);
            for entry in order.iter().map(|&row| entries[row as usize]) {
                list[size] = entry;
                size += usize::from(entry != ABSENT);
            }
            list.truncate(cases);
            list
        };
        orders.par_iter().with_min_len(super::PARALLEL_CELLS.div_ceil(cases.max(1))).map(list).collect()
    }
}

/// Moves the entries that go left to the front, keeping the order of both sides.
pub fn divide(entries: &mut [Entry], spare: &mut Vec<Entry>, goes_left: impl Fn(Entry) -> bool) {
    spare.resize(entries.len(), 0);
    let (spare, mut left) = (&mut spare[..entries.len()], 0);
    for at in 0..entries.len() {
        // Writing to both sides avoids a branch that cannot be predicted.
        let entry = entries[at];
        (entries[left], spare[at - left]) = (entry, entry);
        left += usize::from(goes_left(entry));
    }
    let right = &mut entries[left..];
    right.copy_from_slice(&spare[..right.len()]);
}
