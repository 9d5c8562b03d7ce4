//! Passing over the blocks of places that cannot hold the best split.
//!
//! Let d be the left side's class counts, less what the node's shares would give a side of that size. A split
//! gains |d|^2 n / (left size times right size). Within a block, an entry of d is furthest out if its class comes
//! first or last, so a block's counts bound its gains. With few classes, that is found for a band of numbers at once in
//! single precision, and only the blocks near the top are left to be measured exactly.

use smallvec::SmallVec;

use super::places::{LANES, Row, WORD};
use crate::base::numeric::ones;

/// With more classes than this, or fewer cases, screening costs more than it saves.
pub const CLASSES: usize = 32;
const CASES: u32 = 32;
/// The places in a block: half of a word.
pub const BLOCK: usize = WORD / 2;
const HALF: u32 = (1 << BLOCK) - 1;
type Gains = [f32; LANES];

/// The bound of a block with no split that is allowed.
const REFUSED: f32 = -1.0;

/// No block whose bound is less than this gains as much as `gain`.
#[inline(always)]
pub fn surely_below(gain: f64) -> f32 {
    gain as f32 * (1.0 - 1e-5) - 1e-4
}

#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// How many bits are set in each half of a word.
#[inline(always)]
fn halves(mut bits: u32) -> [u32; 2] {
    bits -= bits >> 1 & 0x5555_5555;
    bits = (bits & 0x3333_3333) + (bits >> 2 & 0x3333_3333);
    bits = (bits + (bits >> 4)) & 0x0f0f_0f0f;
    bits += bits >> 8;
    [bits & 0xff, bits >> BLOCK & 0xff]
}

#[inline(always)]
fn single(count: u32) -> f32 {
    count as i32 as f32
}

#[derive(Clone, Copy)]
struct Limits {
    size: i32,
    minbucket: i32,
    /// From the squares of the classes that count, to |d|^2 n.
    factor: f32,
    /// More than rounding can take off an entry of d.
    slack: f32,
}

/// The two blocks of a word, in every lane.
struct Word {
    members: Row,
    /// The size of the left side at the start of each block, and after both.
    sizes: [Row; 3],
    singles: [Gains; 3],
    /// For each block, the sum of the largest squares of the entries of d so far.
    squares: [Gains; 2],
}

impl Word {
    #[inline(always)]
    fn new(members: Row, left: Row) -> Self {
        let (mut sizes, mut singles) = ([left; 3], [[0.0; LANES]; 3]);
        for lane in 0..LANES {
            let [first, second] = halves(members[lane]);
            (sizes[1][lane], sizes[2][lane]) = (left[lane] + first, left[lane] + first + second);
            for at in 0..3 {
                singles[at][lane] = single(sizes[at][lane]);
            }
        }
        Self { members, sizes, singles, squares: [[0.0; LANES]; 2] }
    }

    /// Takes the places of a class and its count on the left. Returns that count after the word.
    #[inline(always)]
    fn add_class(&mut self, set: Row, mut own: Row, share: f32, slack: f32) -> Row {
        for lane in 0..LANES {
            for (at, count) in halves(self.members[lane] & set[lane]).into_iter().enumerate() {
                let (before, more) = (single(own[lane]), single(count));
                let high = before + more - share * (self.singles[at][lane] + more);
                let low = before - share * (self.singles[at + 1][lane] - more);
                self.squares[at][lane] += (larger(high, -low) + slack).powi(2);
                own[lane] += count;
            }
        }
        own
    }

    /// The bounds of one block.
    #[inline(always)]
    fn gains(&self, at: usize, cuts: Row, Limits { size, minbucket, factor, .. }: Limits) -> Gains {
        let mut gains = self.squares[at];
        for lane in 0..LANES {
            // The fewest cases on the left of a split in the block, and the most.
            let (least, most) = (self.sizes[at][lane] as i32, self.sizes[at + 1][lane] as i32 - 1);
            let smaller = least.min(size - most).max(minbucket);
            let gain = gains[lane] * factor / (smaller as f32 * (size - smaller) as f32);
            let has_cut = cuts[lane] & HALF << (at * BLOCK) != 0;
            gains[lane] = if has_cut & (most.min(size - least) >= minbucket) { gain } else { REFUSED };
        }
        gains
    }
}

/// What a node's bands have in common.
pub struct Screen {
    /// The classes that count, with their shares. Of two, the entries of d are opposite, so the first counts twice.
    shares: SmallVec<(usize, f32), 8>,
    /// The last class with cases.
    last: usize,
    classes: usize,
    limits: Limits,
}

/// A node's places in one band, those that a split can come just before, and those of each class.
pub struct Sets<'a> {
    pub members: &'a [Row],
    pub cuts: &'a [Row],
    pub classes: &'a [Row],
}

/// What a screen has found.
#[derive(Default)]
pub struct Bounds {
    /// For each word, the cases before it: of each class that counts, and then of all.
    earlier: Vec<Row>,
    /// For each block, the most that a split before one of its places can gain.
    gains: Vec<Gains>,
}

impl Screen {
    /// `None` if the classes are too many or the cases too few.
    pub fn new(counts: &[u32], minbucket: usize) -> Option<Self> {
        let size = counts.iter().sum::<u32>();
        let last = counts
            .iter()
            .rposition(|&count| count > 0)
            .filter(|_| counts.len() <= CLASSES && size >= CASES)?;
        let shares = counts.iter().map(|&count| (f64::from(count) / f64::from(size)) as f32).enumerate();
        let mut shares = SmallVec::from_iter(shares.filter(|&(_, share)| share > 0.0));
        let are_two = shares.len() == 2;
        shares.truncate(if are_two { 1 } else { CLASSES });
        let limits = Limits {
            size: size as i32,
            minbucket: minbucket.clamp(1, size as usize) as i32,
            factor: size as f32 * if are_two { 2.0 } else { 1.0 },
            slack: 5e-7 * size as f32,
        };
        Some(Self { shares, last, classes: counts.len(), limits })
    }

    /// Bounds each block. `start` has, for each class, cases that are on the left throughout; or is empty.
    #[inline(always)]
    pub fn measure(&self, sets: &Sets, start: &[Row], bounds: &mut Bounds) {
        let (shares, width, limits) = (&self.shares[..], self.shares.len() + 1, self.limits);
        bounds.earlier.resize((sets.members.len() + 1) * width, [0; LANES]);
        bounds.gains.resize(2 * sets.members.len(), [0.0; LANES]);
        let (mut earlier, later) = bounds.earlier.split_at_mut(width);
        for (earlier, &(class, _)) in earlier.iter_mut().zip(shares) {
            *earlier = start.get(class).copied().unwrap_or_default();
        }
        let mut left: Row = std::array::from_fn(|lane| start.iter().map(|start| start[lane]).sum());
        let words = sets.members.iter().zip(sets.cuts).zip(sets.classes.chunks_exact(self.classes));
        let found = later.chunks_exact_mut(width).zip(bounds.gains.as_chunks_mut::<2>().0);
        for (((&members, &cuts), classes), (next, gains)) in words.zip(found) {
            earlier[width - 1] = left;
            let mut word = Word::new(members, left);
            for ((&(class, share), &own), next) in shares.iter().zip(&*earlier).zip(&mut *next) {
                *next = word.add_class(classes[class], own, share, limits.slack);
            }
            *gains = [word.gains(0, cuts, limits), word.gains(1, cuts, limits)];
            (left, earlier) = (word.sizes[2], next);
        }
    }

    /// The class counts on the left of a block.
    #[inline(always)]
    pub fn left_of(&self, sets: &Sets, bounds: &Bounds, lane: usize, block: usize) -> [u32; CLASSES] {
        let (word, width, mut counts) = (block / 2, self.shares.len() + 1, [0; CLASSES]);
        let members = sets.members[word][lane] & if block % 2 == 1 { HALF } else { 0 };
        let earlier = &bounds.earlier[word * width..][..width];
        let mut rest = earlier[width - 1][lane] + members.count_ones();
        for (&(class, _), earlier) in self.shares.iter().zip(earlier) {
            counts[class] =
                earlier[lane] + (members & sets.classes[word * self.classes + class][lane]).count_ones();
            rest -= counts[class];
        }
        counts[self.last] += rest;
        counts
    }
}

impl Bounds {
    /// The lane and the block that promise most, unless that is less than `least`.
    #[inline(always)]
    pub fn top(&self, least: f32) -> Option<(usize, usize)> {
        let mut tops = [REFUSED; LANES];
        for &gains in &self.gains {
            for lane in 0..LANES {
                tops[lane] = larger(gains[lane], tops[lane]);
            }
        }
        let top = tops.into_iter().fold(REFUSED, larger);
        let lane = tops.iter().position(|&own| own == top && top >= least)?;
        Some((lane, self.gains.iter().position(|gains| gains[lane] == top)?))
    }

    /// Visits each lane and block whose bound is at least `least`, with that bound.
    #[inline(always)]
    pub fn each_above(&self, least: f32, mut visit: impl FnMut(usize, usize, f32)) {
        for (first, gains) in (0..).step_by(WORD).zip(self.gains.chunks(WORD)) {
            let mut high = [0u32; LANES];
            for &gains in gains.iter().rev() {
                for lane in 0..LANES {
                    high[lane] = high[lane] << 1 | u32::from(gains[lane] >= least);
                }
            }
            for lane in 0..LANES {
                ones(high[lane].into()).for_each(|at| visit(lane, first + at, gains[at][lane]));
            }
        }
    }
}
