//! Distinct points, arranged in compact blocks.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashMapExt};
use pulp::bytemuck::cast_slice;
use serde::{Deserialize, Serialize};

use super::Space;
use crate::base::numeric::{argmax, extent};
use crate::model::packed;

/// Distinct points, in an order in which neighbours tend to be close.
#[derive(Clone, Serialize, Deserialize)]
pub struct Points {
    #[serde(with = "packed")]
    pub values: Vec<f64>,
    pub width: usize,
    pub count: usize,
}

/// Where some points lie on one axis.
pub struct Bounds {
    low: f64,
    high: f64,
    /// The least weight of their levels; 0 on an axis of numbers.
    pub weight: f64,
}

impl Bounds {
    /// How far outside a value lies.
    #[inline(always)]
    pub fn gap(&self, value: f64) -> f64 {
        let positive = |x: f64| if x > 0.0 { x } else { 0.0 };
        positive(self.low - value) + positive(value - self.high)
    }

    /// Where these points and the `other` lie.
    pub fn with(&self, other: &Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            weight: self.weight.min(other.weight),
        }
    }
}

/// How many of so many points go to the first half, which has only whole blocks.
pub fn first_half(points: usize, block: usize) -> usize {
    (points / 2).next_multiple_of(block)
}

impl Points {
    #[inline]
    pub fn at(&self, point: usize) -> &[f64] {
        &self.values[point * self.width..][..self.width]
    }

    /// The distinct rows among `count`, and where each row went. `block` gives the size of a block among so many.
    pub fn distinct(
        space: &Space,
        values: Vec<f64>,
        count: usize,
        block: fn(usize) -> usize,
    ) -> (Self, Vec<u32>) {
        let all = Self { values, width: space.width(), count };
        let firsts = all.firsts();
        let points = (0..).zip(&firsts).filter(|(row, first)| row == *first);
        let mut points: Vec<(f32, u32)> = points.map(|(row, _)| (0.0, row)).collect();
        if points.len() == count && count <= block(count) {
            return (all, firsts);
        }
        all.arrange(space, block(points.len()), &mut points);
        let points: Vec<u32> = points.into_iter().map(|point| point.1).collect();
        let mut places = vec![0; count];
        points.iter().zip(0..).for_each(|(&first, place)| places[first as usize] = place);
        let places = firsts.into_iter().map(|first| places[first as usize]).collect();
        (all.only(&points), places)
    }

    /// For each point, the first that equals it. The table is keyed by short hashes, to stay in the cache.
    fn firsts(&self) -> Vec<u32> {
        let bits = |point: u32| cast_slice::<f64, u64>(self.at(point as usize));
        let keys =
            Vec::from_fn(self.count, |point| FixedState::default().hash_one(bits(point as u32)) as u32);
        let mut seen = HashMap::with_capacity(self.count);
        let first = |(mut key, point): (u32, u32)| loop {
            match *seen.entry(key).or_insert(point) {
                first if first == point || bits(first) == bits(point) => return first,
                _ => key = key.wrapping_add(1),
            }
        };
        keys.into_iter().zip(0..).map(first).collect()
    }

    /// Some of the points, in the order given. They are moved in place, so that no second copy is held.
    fn only(mut self, points: &[u32]) -> Self {
        // Where each point now is, and which point each place holds.
        let mut place_of: Vec<u32> = (0..self.count as u32).collect();
        let mut held = place_of.clone();
        for (to, &point) in points.iter().enumerate() {
            let from = place_of[point as usize] as usize;
            let rows = [to, from].map(|place| place * self.width..(place + 1) * self.width);
            if let Ok([here, there]) = self.values.get_disjoint_mut(rows) {
                here.swap_with_slice(there);
            }
            (place_of[held[to] as usize], held[from]) = (from as u32, held[to]);
        }
        self.values.truncate(points.len() * self.width);
        self.values.shrink_to_fit();
        Self { count: points.len(), ..self }
    }

    /// Halves the points again and again along their widest axis. Each comes with room for its place on that axis.
    fn arrange(&self, space: &Space, block: usize, points: &mut [(f32, u32)]) {
        if points.len() <= block || self.width == 0 {
            return;
        }
        let sample = points.iter().step_by(points.len() / 32).map(|point| point.1 as usize);
        let spread = |(axis, Bounds { low, high, weight })| match axis < space.numbers() {
            true => (high - low) * space.factor(axis),
            false => (high - low).min(1.0) * (2.0 * weight).sqrt(),
        };
        let axis = argmax(self.bounds(space, sample).into_iter().enumerate().map(spread));
        // Measured from one of the points, places that are close stay apart in single precision.
        let (origin, factor) = (self.at(points[0].1 as usize)[axis], space.factor(axis));
        points
            .iter_mut()
            .for_each(|(place, point)| *place = ((self.at(*point as usize)[axis] - origin) * factor) as f32);
        let half = first_half(points.len(), block);
        points.select_nth_unstable_by(half, |a, b| a.0.total_cmp(&b.0));
        let (first, second) = points.split_at_mut(half);
        rayon::join(|| self.arrange(space, block, first), || self.arrange(space, block, second));
    }

    pub fn bounds(&self, space: &Space, points: impl Iterator<Item = usize> + Clone) -> Vec<Bounds> {
        let on_axis = |axis: usize| {
            let values = points.clone().map(|point| self.at(point)[axis]);
            let (low, high) = extent(values.clone());
            let weights = values.map(|code| space.weight(axis, code));
            let weight = if axis < space.numbers() { 0.0 } else { extent(weights).0 };
            Bounds { low, high, weight }
        };
        (0..self.width).map(on_axis).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_equal_points_are_merged() {
        // Among so many, some share the 32 bits of their hash.
        let distinct = 300_000;
        let firsts = Vec::from_iter((0..distinct).chain((0..distinct).step_by(3)));
        let values = firsts.iter().flat_map(|&first| [1.0, f64::from(first).sqrt()]).collect();
        assert_eq!(Points { values, width: 2, count: firsts.len() }.firsts(), firsts);
    }
}
