//! Merging points that coincide or nearly do, so that a figure's size does not grow with the data.

use foldhash::HashMap;

use super::{Axis, Ink, Mark};
use crate::base::text::grouped;

/// One case, or several that were merged.
#[derive(Clone, Copy)]
pub struct Dot {
    pub at: [f64; 2],
    pub ink: Ink,
    pub ringed: bool,
    /// The first case's row.
    pub row: usize,
}

/// At most about `most` points that together count every dot. Dots of one kind merge at their mean, on
/// the finest grid that leaves few enough. Ringed and rarer ones come last, so that they lie on top.
pub fn thin(
    dots: impl ExactSizeIterator<Item = Dot>,
    axes: [&Axis; 2],
    most: usize,
    name: impl Fn(usize) -> String,
) -> Vec<Mark> {
    let merge = |dots: &mut dyn Iterator<Item = (Dot, usize)>, side: f64| {
        let (mut merged, mut places): (Vec<(Dot, usize)>, HashMap<_, usize>) = Default::default();
        for (dot, count) in dots {
            let cell = [0, 1].map(|axis| (axes[axis].share(dot.at[axis]) * side) as u16);
            let place = *places.entry((cell, dot.ink, dot.ringed)).or_insert(merged.len());
            match merged.get_mut(place) {
                Some((kept, total)) => {
                    *total += count;
                    let share = count as f64 / *total as f64;
                    kept.at = [0, 1].map(|axis| kept.at[axis] * (1.0 - share) + dot.at[axis] * share);
                }
                None => merged.push((dot, count)),
            }
        }
        merged
    };
    let mut side = if dots.len() <= most { 2000.0 } else { 150.0 };
    let mut merged = merge(&mut dots.map(|dot| (dot, 1)), side);
    while merged.len() > most && side > 1.0 {
        side /= 1.5;
        merged = merge(&mut merged.into_iter(), side);
    }
    merged.sort_by_key(|(dot, count)| (dot.ringed, std::cmp::Reverse(*count)));
    let mark = |(Dot { at, ink, ringed, row }, count): (Dot, usize)| {
        let name = crate::base::text::shorten(&name(row), 40);
        let hover = if count == 1 { name } else { format!("{name} and {} more", grouped(count - 1)) };
        Mark::Point { at, ink, ringed, count, hover }
    };
    merged.into_iter().map(mark).collect()
}
