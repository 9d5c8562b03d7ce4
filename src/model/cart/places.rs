//! Sets of places in the orders of several numbers, as bits. Each number has a lane, so that one vector
//! instruction works on all.

use std::borrow::Cow;
use std::ops::Range;

use crate::base::numeric::ones;

pub const LANES: usize = 8;
/// The places in a word.
pub const WORD: usize = u32::BITS as usize;
/// A word, or a count, for each number.
pub type Row = [u32; LANES];

#[inline(always)]
pub fn insert(set: &mut [Row], lane: usize, place: usize) {
    set[place / WORD][lane] |= 1 << (place % WORD);
}

/// Each word that has some of the places, and their bits in it.
#[inline(always)]
pub fn words_of(Range { start, end }: Range<usize>) -> impl DoubleEndedIterator<Item = (usize, u32)> {
    let from = |place: usize, word: usize| u32::MAX.unbounded_shl(place.saturating_sub(word * WORD) as u32);
    (start / WORD..end.div_ceil(WORD)).map(move |word| (word, from(start, word) & !from(end, word)))
}

/// Those of some places that are in a set.
#[inline(always)]
pub fn within(set: &[Row], lane: usize, places: Range<usize>) -> impl Iterator<Item = usize> {
    words_of(places)
        .flat_map(move |(word, bits)| ones((set[word][lane] & bits).into()).map(move |bit| word * WORD + bit))
}

/// A set's last place before `place`.
pub fn previous(set: &[Row], lane: usize, place: usize) -> Option<usize> {
    words_of(0..place)
        .rev()
        .find_map(|(word, bits)| Some(word * WORD + (set[word][lane] & bits).highest_one()? as usize))
}

/// How many places of a set come before each word.
#[inline(always)]
pub fn earlier(set: &[Row]) -> Vec<Row> {
    let (mut earlier, mut counts) = (vec![[0; LANES]; set.len()], [0; LANES]);
    for (earlier, &row) in earlier.iter_mut().zip(set) {
        *earlier = counts;
        for lane in 0..LANES {
            counts[lane] += row[lane].count_ones();
        }
    }
    earlier
}

/// The `members` whose value exceeds the previous member's, given the `ties` between neighbours among all places.
#[inline(always)]
pub fn cuts<'a>(members: &'a [Row], ties: &[Row]) -> Cow<'a, [Row]> {
    if ties.is_empty() {
        return members.into();
    }
    let (mut cuts, mut carries) = (members.to_vec(), [0; LANES]);
    for (cuts, &ties) in cuts.iter_mut().zip(ties) {
        let mut row = *cuts;
        for lane in 0..LANES {
            // The sum carries a rise at a place outside the set on to the next member.
            let (outside, rises) = (!row[lane], !ties[lane]);
            let sum = outside.wrapping_add(outside & rises).wrapping_add(carries[lane]);
            carries[lane] = (outside & (rises | !sum)) >> (WORD - 1);
            row[lane] &= sum | rises;
        }
        *cuts = row;
    }
    cuts.into()
}
